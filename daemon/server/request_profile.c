#include <poll.h>

#include "clock.h"
#include "descriptor.h"
#include "export.h"
#include "proc_status.h"
#include "requests.h"
#include "selection.h"

#define COLLECT_INTERVAL_NS NS_PER_SECOND

static Builder *begin_profile(const Exchange *exchange, const Kind *kind, unsigned frequency_hz) {
    return builder_new(kind, (int64_t)NS_PER_SECOND /
                                 (frequency_hz ? frequency_hz : exchange->service->settings->frequency_hz));
}

static Profile *finish_profile(Exchange *exchange, Builder *builder, uint64_t since_ns, uint64_t until_ns) {
    for (guint i = 0; exchange->warnings && i < exchange->warnings->len; i++)
        builder_comment(builder, exchange->warnings->pdata[i]);
    return builder_finish(builder, (int64_t)since_ns + clock_wall_offset_ns(), (int64_t)(until_ns - since_ns));
}

static int send_profile(Exchange *exchange, const Profile *profile) {
    g_autoptr(GBytes) bytes = profile_encode(profile);
    ProtobufCBinaryData data = {g_bytes_get_size(bytes), (uint8_t *)g_bytes_get_data(bytes, NULL)};

    return exchange_send(exchange, RESPONSE(PROFILE, profile, data));
}

int request_query(Exchange *exchange, const Wire__Query *request) {
    const Kind *kind;
    Query query;

    g_autofree char *refusal = selection_read_query(exchange, request, &query, &kind);
    if (refusal)
        return exchange_refuse(exchange, "%s", refusal);
    Builder *builder = begin_profile(exchange, kind, 0);
    export_samples(pipeline_recent(exchange->service->pipeline, kind), &query, builder);
    g_autoptr(Profile) profile = finish_profile(exchange, builder, query.since_ns, query.until_ns);
    if (!profile->message->n_samples && (refusal = selection_check_alive(exchange, &query.selector)))
        return exchange_refuse(exchange, "%s", refusal);
    return send_profile(exchange, profile);
}

static pid_t pid_of(int pidfd) {
    g_autofree char *path = g_strdup_printf("/proc/self/fdinfo/%d", pidfd);
    g_autofree char *info = descriptor_load_text(AT_FDCWD, path);

    return (pid_t)proc_status_number(info, "Pid");
}

static char *read_recording(Exchange *exchange, const Wire__Recording *request, int pidfd, Recording *recording) {
    *recording = (Recording){.frequency_hz = request->frequency_hz, .command_pid = pidfd < 0 ? 0 : pid_of(pidfd)};
    if (request->frequency_hz > MAX_FREQUENCY_HZ)
        return g_strdup_printf("the frequency can be %d Hz at most", MAX_FREQUENCY_HZ);
    if (request->duration_ns > MAX_RECORDING_SECONDS * NS_PER_SECOND)
        return g_strdup_printf("a recording can last %d s at most", MAX_RECORDING_SECONDS);
    if (pidfd >= 0 &&
        (recording->command_pid <= 0 || !pipeline_sees(exchange->service->pipeline, recording->command_pid)))
        return g_strdup("the command would run outside what the daemon was confined to (see its --cgroup and --pid)");
    char *refusal = selection_read(exchange, request->selection, request->kind, &recording->selector, &recording->kind);
    return refusal ? refusal : selection_check_alive(exchange, &recording->selector);
}

static void export_and_free(Store *store, Builder *builder) {
    if (store)
        export_samples(store, &(Query){.until_ns = UINT64_MAX}, builder);
    store_free(store);
}

/* Returns at the deadline, or when the client speaks or leaves. */
static void collect_until(Exchange *exchange, Recording *recording, Builder *builder, uint64_t deadline_ns) {
    for (uint64_t now_ns; (now_ns = clock_now_ns()) < deadline_ns;) {
        struct timespec wait = clock_from_ns(MIN(deadline_ns - now_ns, COLLECT_INTERVAL_NS));

        if (ppoll(&(struct pollfd){exchange->fd, POLLIN, 0}, 1, &wait, NULL) > 0)
            return;
        export_and_free(pipeline_collect(exchange->service->pipeline, recording), builder);
    }
}

int request_recording(Exchange *exchange, const Wire__Recording *request, int pidfd) {
    Pipeline *pipeline = exchange->service->pipeline;
    Wire__Empty nothing = WIRE__EMPTY__INIT;
    Recording recording;

    g_autofree char *refusal = read_recording(exchange, request, pidfd, &recording);
    if (refusal)
        return exchange_refuse(exchange, "%s", refusal);
    int r = pipeline_start(pipeline, &recording);
    if (r < 0)
        return exchange_refuse(exchange, "cannot start the recording: %s",
                               r == -EBUSY ? "too many have a frequency of their own (try again later)"
                                           : g_strerror(-r));

    Builder *builder = begin_profile(exchange, recording.kind, recording.frequency_hz);
    r = exchange_send(exchange, RESPONSE(STARTED, started, &nothing));
    if (r >= 0)
        collect_until(exchange, &recording, builder,
                      request->duration_ns ? recording.since_ns + request->duration_ns : UINT64_MAX);
    selection_warn_of_stall(exchange, &recording.selector, pipeline_stop(pipeline, &recording));
    export_and_free(recording.store, builder);
    g_autoptr(Profile) profile = finish_profile(exchange, builder, recording.since_ns, recording.until_ns);
    return r < 0 ? r : send_profile(exchange, profile);
}
