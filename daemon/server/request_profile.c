#include "descriptor.h"
#include "past.h"
#include "proc_status.h"
#include "recorder.h"
#include "requests.h"
#include "selection.h"

enum {
    PROBE_FREQUENCY_HZ = 1000
};

typedef struct {
    bool has_native; /* a process that is running, and is no JVM */
    char *obstacle;  /* why one of the JVMs has no samples */
} Allocators;

static Allocators survey_allocators(const Exchange *exchange, const Selector *selector) {
    Allocators allocators = {0};

    for (size_t i = 0; i < selector->n_pids; i++) {
        pid_t pid = (pid_t)selector->pids[i];
        g_autofree char *absence = selection_check_process(exchange, pid);
        const char *obstacle = NULL;

        allocators.has_native |= !absence && pipeline_probe_jvm(exchange->service->pipeline, pid, &obstacle) == -ENOENT;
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

static char *explain_emptiness(const Exchange *exchange, const Kind *kind, const Selector *selector) {
    char *refusal = check_switched_on(exchange, kind);

    if (!refusal)
        refusal = selection_check_alive(exchange, selector);
    return refusal ? refusal : selection_check_unit(exchange, selector);
}

static void warn_of_unprobed_jvms(Exchange *exchange, const Kind *kind, const Selector *selector) {
    g_autofree char *obstacle =
        kind->id == KIND_ALLOC ? jvm_watches_find_obstacle(pipeline_jvms(exchange->service->pipeline), selector) : NULL;

    if (obstacle)
        exchange_warn(exchange, "%s", obstacle);
}

/* Returns whether all that is selected has its waits sampled all the time. */
static bool survey_waits(const Exchange *exchange, const Selector *selector, bool *ret_has_any) {
    g_autoptr(GPtrArray) live = census_list(pipeline_census(exchange->service->pipeline));
    Selector processes = *selector;
    int64_t only_pid = selector->tid ? proc_status_read(selector->tid, "Tgid") : 0;
    bool has_all = true;

    processes.tid = 0;
    *ret_has_any = false;
    for (guint i = 0; i < live->len; i++) {
        const Origin *origin = live->pdata[i];
        if (!selector_matches(&processes, origin) || (selector->tid && origin->pid != only_pid))
            continue;
        bool is_kept = pipeline_keeps_waits(exchange->service->pipeline, origin->labels);
        *ret_has_any |= is_kept;
        has_all &= is_kept;
    }
    return has_all;
}

static int answer_waits(Exchange *exchange, const Wire__Query *request, const Kind *kind, const Query *query) {
    Wire__Empty nothing = WIRE__EMPTY__INIT;
    bool has_any, has_all = survey_waits(exchange, &query->selector, &has_any);

    if (!(has_all && has_any) && !request->since_ns && !request->until_ns && !request->allows_nothing)
        return exchange_send(exchange, RESPONSE(NEEDS_RECORDING, needs_recording, &nothing));
    g_auto(Delivery) delivery = delivery_begin(exchange, kind, request->detail, 1);
    int r = past_visit(exchange, kind, query, delivery_visitor(&delivery));
    if (r < 0)
        return r;
    if (!has_any && !builder_has_samples(delivery.builder) && !request->allows_nothing)
        return exchange_refuse(exchange, "waits have a past only where the settings wall.units, wall.containers or "
                                         "wall.cgroups keep them, and those kept none then (give --seconds instead)");
    if (!has_all)
        exchange_warn(exchange, "this has only the waits that the settings wall.* keep (--seconds samples all)");
    return delivery_end(&delivery, query->since_ns, query->until_ns);
}

int request_query(Exchange *exchange, const Wire__Query *request) {
    Wire__Empty nothing = WIRE__EMPTY__INIT;
    const Kind *kind;
    Query query = {0};

    g_autofree char *refusal = past_read_query(exchange, request, &query, &kind);
    if (refusal)
        return exchange_refuse(exchange, "%s", refusal);
    if (kind->is_wait)
        return answer_waits(exchange, request, kind, &query);
    Allocators allocators = kind->id == KIND_ALLOC ? survey_allocators(exchange, &query.selector) : (Allocators){0};
    g_autofree char *obstacle = allocators.obstacle;
    g_auto(Delivery) delivery = delivery_begin(exchange, kind, request->detail, 0);
    /* In the past, the PID may have been a JVM's. */
    bool needs_recording = !kind->is_always_on || (allocators.has_native && !request->since_ns && !request->until_ns);
    int r = needs_recording ? 0 : past_visit(exchange, kind, &query, delivery_visitor(&delivery));
    if (r < 0)
        return r;

    bool is_empty = !builder_has_samples(delivery.builder);
    if (is_empty && (needs_recording || allocators.has_native))
        return exchange_send(exchange, RESPONSE(NEEDS_RECORDING, needs_recording, &nothing));
    if (is_empty && !kind->is_timeline && (obstacle || (refusal = explain_emptiness(exchange, kind, &query.selector))))
        return exchange_refuse(exchange, "%s", obstacle ? obstacle : refusal);
    warn_of_unprobed_jvms(exchange, kind, &query.selector);
    return delivery_end(&delivery, query.since_ns, query.until_ns);
}

static pid_t pid_of(int pidfd) {
    g_autofree char *path = g_strdup_printf("/proc/self/fdinfo/%d", pidfd);
    g_autofree char *info = descriptor_load_text(AT_FDCWD, path);

    return (pid_t)proc_status_number(info, "Pid");
}

static char *choose_probes(const Exchange *exchange, const Wire__Recording *request, Recording *recording) {
    KindId kind = recording->kind->id;
    char *refusal = NULL;

    recording->is_only_native = kind == KIND_LIVE || (kind == KIND_ALLOC && request->is_native);
    if (recording->is_only_native && !recording->selector.n_pids && !recording->command_pid)
        return g_strdup("native allocations are probed process by process (give --pid, or a command)");
    Allocators allocators = kind == KIND_ALLOC && !recording->is_only_native
                                ? survey_allocators(exchange, &recording->selector)
                                : (Allocators){0};
    recording->probes_native =
        recording->is_only_native || allocators.has_native || (kind == KIND_ALLOC && recording->command_pid);
    if (allocators.obstacle || !recording->probes_native)
        return allocators.obstacle;
    if (!recording->frequency_hz)
        recording->frequency_hz = PROBE_FREQUENCY_HZ;
    for (size_t i = 0; i < recording->selector.n_pids && !refusal; i++)
        refusal = selection_check_owned(exchange, (pid_t)recording->selector.pids[i]);
    return refusal;
}

static char *read_recording(Exchange *exchange, const Wire__Recording *request, int pidfd, Recording *recording) {
    *recording = (Recording){.frequency_hz = request->frequency_hz, .command_pid = pidfd < 0 ? 0 : pid_of(pidfd)};
    if (request->frequency_hz > MAX_FREQUENCY_HZ)
        return g_strdup_printf("the frequency can be %d Hz at most", MAX_FREQUENCY_HZ);
    if (request->duration_ns > MAX_RECORDING_SECONDS * NS_PER_SECOND)
        return g_strdup_printf("a recording can last %d s at most", MAX_RECORDING_SECONDS);
    g_autofree char *unfit = pidfd < 0 ? NULL : selection_check_owned(exchange, recording->command_pid);
    if (unfit)
        return g_strdup_printf("the command cannot be profiled: %s", unfit);
    char *refusal = selection_read(exchange, request->selection, request->kind, &recording->selector, &recording->kind);
    if (!refusal && recording->kind->is_wait && !recording->frequency_hz)
        recording->frequency_hz = exchange->service->settings->frequency_hz;
    if (!refusal && recording->kind->is_timeline)
        refusal = g_strdup("the timeline cannot be recorded, only asked for");
    if (!refusal)
        refusal = check_switched_on(exchange, recording->kind);
    if (!refusal)
        refusal = selection_check_alive(exchange, &recording->selector);
    if (!refusal)
        refusal = selection_find_container(exchange, &recording->selector, recording->kind, NULL);
    return refusal ? refusal : choose_probes(exchange, request, recording);
}

int request_recording(Exchange *exchange, const Wire__Recording *request, int pidfd) {
    RecorderOrder order = {.duration_ns = request->duration_ns,
                           .budget_percent = MIN(request->budget_percent, 100),
                           .command_pidfd = pidfd};
    const Recording *recording = &order.recording;

    g_autofree char *refusal = read_recording(exchange, request, pidfd, &order.recording);
    Claim claim = {
        .n_recordings = 1, .n_samplers = recording->frequency_hz > 0, .frequency_hz = recording->frequency_hz};
    if (refusal || (refusal = quota_take(exchange->service->quota, &exchange->peer.viewer, claim)))
        return exchange_refuse(exchange, "%s", refusal);
    g_auto(Delivery) delivery = delivery_begin(exchange, recording->kind, request->detail, recording->frequency_hz);
    int r = recorder_run(&order, &delivery, &refusal);
    quota_give_back(exchange->service->quota, &exchange->peer.viewer, claim);
    if (r < 0)
        return r;
    if (!refusal && !builder_has_samples(delivery.builder))
        refusal = recording->jvm_obstacle ? g_strdup_printf("the JVM had %s", recording->jvm_obstacle)
                                          : selection_check_unit(exchange, &recording->selector);
    if (!refusal && !recording->is_only_native && !recording->command_pid)
        warn_of_unprobed_jvms(exchange, recording->kind, &recording->selector);
    int64_t offset_ns = clock_steady_offset_ns();
    return refusal ? exchange_refuse(exchange, "%s", refusal)
                   : delivery_end(&delivery, (int64_t)recording->since_ns + offset_ns,
                                  (int64_t)recording->until_ns + offset_ns);
}
