#include "clock.h"
#include "descriptor.h"
#include "export.h"
#include "proc_status.h"
#include "recorder.h"
#include "requests.h"
#include "selection.h"

static Builder *begin_profile(const Exchange *exchange, const Kind *kind, unsigned frequency_hz) {
    unsigned mean_hz = frequency_hz ? frequency_hz : exchange->service->settings->frequency_hz;

    /* The other kinds have no fixed period. Their values are scaled already. */
    return builder_new(kind, kind->id == KIND_CPU ? (int64_t)NS_PER_SECOND / mean_hz : 1);
}

static Profile *finish_profile(Exchange *exchange, Builder *builder, const Kind *kind, uint64_t since_ns,
                               uint64_t until_ns) {
    for (guint i = 0; exchange->warnings && i < exchange->warnings->len; i++)
        builder_comment(builder, exchange->warnings->pdata[i]);
    /* Collectors take a duration to mean that the values are a difference. */
    return builder_finish(builder, (int64_t)since_ns + clock_wall_offset_ns(),
                          kind->id == KIND_LIVE ? 0 : (int64_t)(until_ns - since_ns));
}

static int send_profile(Exchange *exchange, const Profile *profile) {
    g_autoptr(GBytes) bytes = profile_encode(profile);
    ProtobufCBinaryData data = {g_bytes_get_size(bytes), (uint8_t *)g_bytes_get_data(bytes, NULL)};

    return exchange_send(exchange, RESPONSE(PROFILE, profile, data));
}

typedef struct {
    bool has_native; /* a process that is running, and is no JVM */
    char *obstacle;  /* why one of the JVMs has no samples */
} Allocators;

static Allocators survey_allocators(const Exchange *exchange, const Selector *selector) {
    Allocators allocators = {0};

    for (size_t i = 0; i < selector->n_pids; i++) {
        pid_t pid = (pid_t)selector->pids[i];
        const char *obstacle = NULL;

        allocators.has_native |= pipeline_probe_jvm(exchange->service->pipeline, pid, &obstacle) == -ENOENT;
        if (obstacle && !allocators.obstacle)
            allocators.obstacle = g_strdup_printf("process %d has %s", pid, obstacle);
    }
    return allocators;
}

static char *check_switched_on(const Exchange *exchange, const Kind *kind) {
    if (kind->id == KIND_FAULTS && !exchange->service->settings->faults)
        return g_strdup("the daemon takes no samples of page faults (set `faults = on`)");
    return NULL;
}

int request_query(Exchange *exchange, const Wire__Query *request) {
    Wire__Empty nothing = WIRE__EMPTY__INIT;
    const Kind *kind;
    Query query = {0};

    g_autofree char *refusal = selection_read_query(exchange, request, &query, &kind);
    if (refusal || (refusal = check_switched_on(exchange, kind)))
        return exchange_refuse(exchange, "%s", refusal);
    Allocators allocators = kind->id == KIND_ALLOC ? survey_allocators(exchange, &query.selector) : (Allocators){0};
    g_autofree char *obstacle = allocators.obstacle;
    if (!kind->is_always_on || allocators.has_native)
        return exchange_send(exchange, RESPONSE(NEEDS_RECORDING, needs_recording, &nothing));

    Builder *builder = begin_profile(exchange, kind, 0);
    export_samples(pipeline_recent(exchange->service->pipeline, kind), &query, builder);
    g_autoptr(Profile) profile = finish_profile(exchange, builder, kind, query.since_ns, query.until_ns);
    if (!profile->message->n_samples && (obstacle || (refusal = selection_check_alive(exchange, &query.selector))))
        return exchange_refuse(exchange, "%s", obstacle ? obstacle : refusal);
    if (obstacle)
        exchange_warn(exchange, "%s", obstacle);
    return send_profile(exchange, profile);
}

static pid_t pid_of(int pidfd) {
    g_autofree char *path = g_strdup_printf("/proc/self/fdinfo/%d", pidfd);
    g_autofree char *info = descriptor_load_text(AT_FDCWD, path);

    return (pid_t)proc_status_number(info, "Pid");
}

static char *choose_probes(const Exchange *exchange, const Wire__Recording *request, Recording *recording) {
    KindId kind = recording->kind->id;

    recording->is_only_native = kind == KIND_LIVE || (kind == KIND_ALLOC && request->is_native);
    if (recording->is_only_native && !recording->selector.n_pids && !recording->command_pid)
        return g_strdup("native allocations are probed process by process (give --pid, or a command)");
    Allocators allocators = kind == KIND_ALLOC && !recording->is_only_native
                                ? survey_allocators(exchange, &recording->selector)
                                : (Allocators){0};
    recording->probes_native =
        recording->is_only_native || allocators.has_native || (kind == KIND_ALLOC && recording->command_pid);
    return allocators.obstacle;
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
    if (!refusal)
        refusal = check_switched_on(exchange, recording->kind);
    if (!refusal)
        refusal = selection_check_alive(exchange, &recording->selector);
    return refusal ? refusal : choose_probes(exchange, request, recording);
}

int request_recording(Exchange *exchange, const Wire__Recording *request, int pidfd) {
    RecorderOrder order = {.duration_ns = request->duration_ns,
                           .budget_percent = MIN(request->budget_percent, 100),
                           .command_pidfd = pidfd};
    const Recording *recording = &order.recording;

    g_autofree char *refusal = read_recording(exchange, request, pidfd, &order.recording);
    if (refusal)
        return exchange_refuse(exchange, "%s", refusal);
    Builder *builder = begin_profile(exchange, recording->kind, recording->frequency_hz);
    refusal = recorder_run(exchange, &order, builder);
    g_autoptr(Profile) profile =
        finish_profile(exchange, builder, recording->kind, recording->since_ns, recording->until_ns);
    if (!refusal && !profile->message->n_samples && recording->jvm_obstacle)
        refusal = g_strdup_printf("the JVM had %s", recording->jvm_obstacle);
    return refusal ? exchange_refuse(exchange, "%s", refusal) : send_profile(exchange, profile);
}
