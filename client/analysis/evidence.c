#include "evidence.h"

#include <sys/pidfd.h>

#include "clock.h"
#include "descriptor.h"
#include "message.h"
#include "thread_dump.h"
#include "throttling.h"
#include "timeline.h"

#define WATCH_NS (2 * NS_PER_SECOND)
#define STUCK_SHARE 0.8 /* of the watch, that waits for locks must add up to for a deadlock to be likely */

static char *key_of(const Profile *profile, const Pprof__Sample *sample) {
    return g_strdup_printf("%" G_GINT64_FORMAT, profile_label_number(profile, sample, "pid"));
}

/* An object with the weight of each process. */
static json_t *weigh_processes(const Profile *profile) {
    json_t *weights = json_object();

    for (size_t i = 0; profile && i < profile->message->n_samples; i++) {
        const Pprof__Sample *sample = profile->message->samples[i];
        g_autofree char *key = key_of(profile, sample);
        json_object_set_new(weights, key,
                            json_integer(sheet_number(weights, key) + sample->values[sample->n_values - 1]));
    }
    return weights;
}

static void dump_threads(Evidence *evidence) {
    g_autoptr(json_t) weights = weigh_processes(evidence->lock);
    const char *pid;
    json_t *weight, *dump;

    json_object_foreach (weights, pid, weight) {
        if ((double)json_integer_value(weight) <=
            STUCK_SHARE * MIN(WATCH_NS, (double)evidence->lock->message->duration_nanos))
            continue;
        if (json_object_size(evidence->dumps) == MAX_DUMPS)
            evidence->n_undumped++;
        else if (thread_dump_fetch(&evidence->main.link, strtoul(pid, NULL, 10), &dump) >= 0)
            json_object_set_new(evidence->dumps, pid, dump);
    }
}

static Profile *fetch_kind(Link *link, const Question *past, KindId kind) {
    Wire__Query query = question_query(past);
    Profile *profile = NULL;

    query.kind = (char *)KINDS[kind].name;
    query.allows_nothing = true;
    link_send(link, REQUEST(QUERY, query, &query), -1);
    link_receive_profile(link, &profile);
    if (profile)
        sieve_apply(&past->sieve, profile);
    return profile;
}

/* The other kinds, of the same processes and the same window. Most processes have none of some, which is no failure. */
static void fetch_rest(Evidence *evidence, const Question *question) {
    g_autoptr(json_t) weights = weigh_processes(question->command ? evidence->cpu : NULL);
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Link *link = &evidence->main.link;
    Question past = *question;
    const char *pid;
    json_t *weight;

    json_object_foreach (weights, pid, weight)
        g_array_append_vals(pids, &(uint32_t){strtoul(pid, NULL, 10)}, 1);
    if (question->command && !(past.selection.n_pids = pids->len))
        return;
    past.selection.pids = question->command ? (uint32_t *)pids->data : past.selection.pids;
    past.since_ns = evidence->cpu->message->time_nanos;
    past.until_ns = past.since_ns + evidence->cpu->message->duration_nanos;
    evidence->alloc = fetch_kind(link, &past, KIND_ALLOC);
    evidence->lock = evidence->lock ? evidence->lock : fetch_kind(link, &past, KIND_LOCK);
    timeline_fetch_jvms(link, &past, &evidence->jvm_events);
    timeline_fetch_memory(link, &past, &evidence->memory_events);
}

/* It is of the same processes. A command's descend from profctl. */
static int begin_watch(Source *watch, Question *locks) {
    scoped_fd pidfd = locks->command ? pidfd_open(getpid(), 0) : -1;
    int r = question_is_recording(locks) ? link_open_any(&watch->link, locks, locks->command ? getpid() : 0)
                                         : link_open(&watch->link, locks);

    locks->kind = &KINDS[KIND_LOCK];
    locks->duration_ns = MAX_RECORDING_SECONDS * NS_PER_SECOND;
    locks->frequency_hz = 0;
    locks->command = NULL;
    return r < 0 ? r : source_begin_recording(watch, pidfd);
}

static int gather_live(Evidence *evidence, const Question *question) {
    Question locks = *question;
    Source watch = source_make(&locks);
    g_autofree char *unheard = NULL;
    uint64_t watched_ns = clock_now_ns() + (question_is_recording(question) ? 0 : WATCH_NS);

    /* The main source has the same to say of the selection. */
    char **holder = message_divert(&unheard);
    bool is_watched = !question->until_ns && begin_watch(&watch, &locks) >= 0;
    message_divert(holder);
    int r = watch.link.fault == -ETIMEDOUT ? message_fail(-ETIMEDOUT, "%s", unheard)
                                           : source_open(&evidence->main, question, question->wants_json);
    if (r < 0)
        return source_close(&watch, r);
    evidence->cpu = evidence->main.profile;
    g_autoptr(json_t) busy = weigh_processes(evidence->cpu);
    evidence->throttling =
        question->until_ns ? NULL : throttling_measure(busy, MAX(watched_ns, clock_now_ns() + WATCH_NS / 4));
    message_divert(&unheard);
    if (is_watched && source_end_recording(&watch) >= 0)
        evidence->lock = g_steal_pointer(&watch.profile);
    if (evidence->lock)
        dump_threads(evidence);
    r = is_watched ? watch.link.fault : 0;
    if (r >= 0)
        fetch_rest(evidence, question);
    message_divert(holder);
    /* With evidence missing, it would find that nothing stands out. */
    r = MIN(r, evidence->main.link.fault);
    return source_close(&watch, r < 0 ? message_fail(r, "%s", unheard) : 0);
}

int evidence_of_file(Evidence *evidence, const Question *question, Profile *profile) {
    *evidence = (Evidence){source_make(question), .is_of_file = true};
    evidence->main.profile = profile;
    Profile **own = profile_find_type(profile, "alloc_space") >= 0 ? &evidence->alloc
                    : profile_find_type(profile, "delay") >= 0     ? &evidence->lock
                    : profile_find_type(profile, "cpu") >= 0       ? &evidence->cpu
                                                                   : NULL;
    if (!own)
        return message_fail(-ENODATA, "%s has no CPU time, allocations or waits for locks, so no rule applies",
                            question->input);
    *own = profile;
    return 0;
}

int evidence_gather(Evidence *evidence, const Question *question) {
    *evidence = (Evidence){source_make(question), .dumps = question->input ? NULL : json_object()};
    if (!question->input)
        return gather_live(evidence, question);
    int r = source_open(&evidence->main, question, false);
    return r < 0 ? r : evidence_of_file(evidence, question, evidence->main.profile);
}

int evidence_close(Evidence *evidence, int result) {
    if (!evidence->is_of_file) {
        profile_free(evidence->alloc);
        profile_free(evidence->lock);
    }
    json_decref(evidence->jvm_events);
    json_decref(evidence->memory_events);
    json_decref(evidence->dumps);
    json_decref(evidence->throttling);
    return source_close(&evidence->main, result);
}
