#include "provider.h"

#include <errno.h>

#include "clock.h"
#include "filter.h"
#include "message.h"
#include "source.h"
#include "steps.h"

int provider_connect(const Provider *provider, Link *link) {
    return link_open_briefly(link, provider->socket);
}

static void keep_window(Profile *profile, const Question *question) {
    Pprof__Profile *message = profile->message;
    int64_t since_ns = MAX(question->since_ns, message->time_nanos);
    int64_t until_ns = MIN(question->until_ns ? question->until_ns : INT64_MAX,
                           profile_add(message->time_nanos, message->duration_nanos));
    size_t n_kept = 0;

    if ((!question->since_ns && !question->until_ns) || !steps_find(profile).step_ms)
        return;
    for (size_t i = 0; i < message->n_samples; i++) {
        int64_t time_ns = profile_label_number(profile, message->samples[i], "time_ms") * (int64_t)NS_PER_MS;
        if (time_ns >= question->since_ns && time_ns < until_ns)
            message->samples[n_kept++] = message->samples[i];
    }
    message->n_samples = n_kept;
    message->time_nanos = since_ns;
    message->duration_nanos = MAX(until_ns - since_ns, 0);
}

/* It shares all but its list of samples. */
static int narrow_saved(const Profile *saved, const Question *question, Profile **ret) {
    g_autoptr(Profile) profile = g_new0(Profile, 1);

    profile->message = arena_copy(&profile->arena, saved->message, sizeof *saved->message);
    if (saved->message->n_samples)
        profile->message->samples =
            arena_copy(&profile->arena, saved->message->samples, saved->message->n_samples * sizeof(void *));
    keep_window(profile, question);
    int r = filter_by_selection(profile, &question->selection);
    if (r >= 0)
        *ret = g_steal_pointer(&profile);
    return r;
}

int provider_fetch(const Provider *provider, const Question *question, Wire__Detail *detail, Profile **ret) {
    Question own = *question;
    Source source = source_make(&own);

    if (provider->saved)
        return narrow_saved(provider->saved, question, ret);
    if (question_needs_probes(question) || (question->duration_ns && (!question->kind || !question->kind->is_wait)))
        return message_usage("the page records only waits, and never places a probe (use profctl)");
    own.detail = detail;
    Wire__Query query = question_query(&own);
    query.allows_nothing = true;
    int r = provider_connect(provider, &source.link);
    source.link.max_wait_ms += own.duration_ns / (int64_t)NS_PER_MS;
    if (r >= 0 && own.duration_ns && (r = source_begin_recording(&source, -1)) >= 0)
        r = link_receive_profile(&source.link, &source.profile);
    else if (r >= 0)
        r = source_query(&source, &query);
    if (r == -EINPROGRESS)
        r = message_usage(
            "only a JVM's allocations are always sampled (for any other process, use profctl top --kind alloc)");
    if (r >= 0)
        *ret = g_steal_pointer(&source.profile);
    return source_close(&source, r);
}
