#include "recorder.h"

#include <poll.h>

#include "clock.h"
#include "native_probes.h"
#include "probe.h"
#include "selection.h"

#define FOR_EVER_NS (1ULL << 62)
#define COLLECT_INTERVAL_NS NS_PER_SECOND
#define PROBING_INTERVAL_NS (10 * NS_PER_MS)
#define BACKLOG_PATIENCE_NS (5 * NS_PER_SECOND)
#define DETACH_PATIENCE_NS (400 * NS_PER_MS) /* the busiest probes come off first, and count until they have */

enum {
    MAX_LIVE_MB = 128, /* no sample can be folded away before its block's fate is known */
    MAX_USER_LIVE_MB = 16,
    YOUNG_PART = 5, /* blocks from the last fifth of a window have had no time to be freed */
};

typedef struct {
    Exchange *exchange;
    Pipeline *pipeline;
    const RecorderOrder *order;
    Recording *recording;
    Delivery *delivery;
    NativeProbes *probes; /* or NULL */
    bool is_full;
    int result; /* of sending */
} Recorder;

/* `until_ns` and `times` are as the samples have them. */
static void deliver_and_free(Recorder *recorder, Store *store, uint64_t until_ns, const Table *times) {
    int64_t offset_ns = clock_steady_offset_ns();
    Query query = {.until_ns = (int64_t)until_ns + offset_ns, .offset_ns = offset_ns, .times = times};

    if (store && recorder->result >= 0)
        recorder->result = store_visit(store, &query, delivery_visitor(recorder->delivery), &(uint64_t){0});
    store_free(store);
}

static void tend_probes(Recorder *recorder) {
    g_autoptr(GArray) changes = pipeline_take_changes(recorder->pipeline, recorder->recording);

    for (guint i = 0; i < changes->len; i++)
        native_probes_update(recorder->probes, g_array_index(changes, Change, i).pid,
                             g_array_index(changes, Change, i).time_ns);
    native_probes_tend(recorder->probes);
}

static size_t max_live_mb(const Recording *recording) {
    return recording->selector.viewer.uid ? MAX_USER_LIVE_MB : MAX_LIVE_MB;
}

static void collect(Recorder *recorder) {
    Recording *recording = recorder->recording;
    uint64_t deadline_ns =
        recorder->order->duration_ns ? recording->since_ns + recorder->order->duration_ns : UINT64_MAX;
    struct pollfd events[] = {{recorder->exchange->fd, POLLIN, 0}, {recording->changes_fd, POLLIN, 0}};

    for (uint64_t now_ns; (now_ns = clock_now_ns()) < deadline_ns && !recorder->is_full && recorder->result >= 0;) {
        struct timespec wait =
            clock_from_ns(MIN(deadline_ns - now_ns, recorder->probes ? PROBING_INTERVAL_NS : COLLECT_INTERVAL_NS));

        ppoll(events, G_N_ELEMENTS(events), &wait, NULL);
        if (events[0].revents || (recorder->probes && recording->shared->stopped_ns))
            return;
        if (recorder->probes)
            tend_probes(recorder);
        if (recording->kind->id == KIND_LIVE)
            recorder->is_full = store_state(recording->store).size_bytes > max_live_mb(recording) << 20;
        else
            deliver_and_free(recorder, recording_collect(recording), FOR_EVER_NS, NULL);
    }
}

static double to_seconds(uint64_t time_ns) {
    return (double)time_ns / NS_PER_SECOND;
}

static void report_cost(const Recorder *recorder, bool is_spent, uint64_t window_cost_ns, uint64_t cost_ns) {
    const Recording *recording = recorder->recording;
    const NativeOutcome *outcome = native_probes_outcome(recorder->probes);
    uint64_t window_ns = recording->until_ns - recording->since_ns;

    for (guint i = 0; i < outcome->obstacles->len; i++)
        exchange_warn(recorder->exchange, "%s", (char *)outcome->obstacles->pdata[i]);
    g_autofree char *end = is_spent ? g_strdup("the probes had used up their budget (--budget raises it)")
                                    : g_strdup_printf("its samples had reached the limit of %zu MB (lower --frequency)",
                                                      max_live_mb(recording));
    if (is_spent || recorder->is_full)
        exchange_warn(recorder->exchange, "the profile covers only %.2f s: %s", to_seconds(window_ns), end);
    if (cost_ns)
        exchange_warn(recorder->exchange,
                      "the probes took about %.3f s of the busiest thread, which slowed it by %.0f%% for %.2f s",
                      to_seconds(cost_ns), 100 * MIN((double)window_cost_ns / (double)window_ns, 1),
                      to_seconds(window_ns));
    if (outcome->unprobed_ns)
        exchange_warn(recorder->exchange, "processes ran for %.3f s in all before their probes were in place",
                      to_seconds(outcome->unprobed_ns));
}

/* Why there can be no native samples, or NULL. */
static char *explain_silence(const Recorder *recorder) {
    const NativeOutcome *outcome = native_probes_outcome(recorder->probes);

    if (outcome->n_probed || outcome->n_jvms)
        return NULL;
    if (outcome->obstacles->len)
        return g_strdup(outcome->obstacles->pdata[0]);
    return g_strdup("found no malloc to probe: the program has an allocator of its own, as Go's have, is static and "
                    "stripped, or ended at once (--kind faults works on any process)");
}

static char *finish_with_probes(Recorder *recorder) {
    Recording *recording = recorder->recording;
    struct sampler_settings *shared = recording->shared;
    bool is_spent = shared->stopped_ns;
    bool has_ended = poll(&(struct pollfd){recorder->order->command_pidfd, POLLIN, 0}, 1, 0) > 0;
    Table survivors = TABLE_OF(bool);

    uint64_t until_ns = shared->stopped_ns = is_spent ? shared->stopped_ns : clock_now_ns();
    uint64_t window_cost_ns = shared->spent_ns;
    native_probes_detach(recorder->probes);
    if (is_spent)
        uprobes_wait(pipeline_uprobes(recorder->pipeline), DETACH_PATIENCE_NS);
    uint64_t cost_ns = shared->spent_ns;
    native_probes_take_survivors(recorder->probes, &survivors);
    selection_warn_of_stall(recorder->exchange, &recording->selector, pipeline_stop(recorder->pipeline, recording));
    recording->until_ns = until_ns; /* only now, since workers read it until it has stopped */

    bool is_live = recording->kind->id == KIND_LIVE;
    uint64_t young_ns = is_live && !has_ended ? (recording->until_ns - recording->since_ns) / YOUNG_PART : 0;
    deliver_and_free(recorder, recording->store, recording->until_ns - young_ns, is_live ? &survivors : NULL);
    table_clear(&survivors, NULL);
    char *refusal = explain_silence(recorder);
    if (!refusal && young_ns)
        exchange_warn(recorder->exchange,
                      "these are the blocks of the first %.2f s: later ones had no time to be freed",
                      to_seconds(recording->until_ns - young_ns - recording->since_ns));
    if (!refusal)
        report_cost(recorder, is_spent, window_cost_ns, cost_ns);
    if (!refusal && !cost_ns && !native_probes_outcome(recorder->probes)->n_jvms)
        refusal = g_strdup("nothing called malloc in that time: the program was idle, or has an allocator of its own "
                           "(--kind faults works on any process)");
    native_probes_free(recorder->probes);
    return refusal;
}

/* False if there is nothing to wait for. */
static bool start_probes(Recorder *recorder) {
    Recording *recording = recorder->recording;
    const RecorderOrder *order = recorder->order;

    recorder->probes = native_probes_new(
        (NativeOrder){pipeline_uprobes(recorder->pipeline), pipeline_catalog(recorder->pipeline),
                      recorder->exchange->service->counters, recording->kind->id, recording->sampler,
                      !recording->is_only_native, pipeline_census(recorder->pipeline), recording->selector.viewer});
    if (order->budget_percent && order->duration_ns)
        recording->shared->budget_ns = order->duration_ns * order->budget_percent / 100;
    for (size_t i = 0; i < recording->selector.n_pids; i++)
        native_probes_update(recorder->probes, (pid_t)recording->selector.pids[i], 0);
    if (recording->command_pid)
        native_probes_update(recorder->probes, recording->command_pid, 0);
    g_autofree char *silence = explain_silence(recorder);
    return !silence;
}

static void warn_of_losses(Exchange *exchange, const Kind *kind, uint64_t n_samples_before, uint64_t n_blocks_before) {
    const _Atomic uint64_t *counted = exchange->service->counters->values;
    uint64_t n_samples = counted[COUNTER_SAMPLES_LOST_RING] - n_samples_before;
    uint64_t n_blocks = counted[COUNTER_BLOCKS_LOST] - n_blocks_before;

    if (!kind->is_wait)
        exchange_warn_of_losses(exchange, n_samples);
    if (n_blocks && kind->id == KIND_LIVE)
        exchange_warn(
            exchange,
            "%" G_GUINT64_FORMAT
            " sampled blocks are missing, since the limit is %d at once (take a shorter window, or lower --frequency)",
            n_blocks, MAX_LIVE_BLOCKS);
}

static char *explain_failure(int error) {
    if (error == -EBUSY)
        return g_strdup_printf("cannot start the recording: the limit is %d at once (try again later)",
                               MAX_SAMPLERS - 1);
    if (error == -ELOOP)
        return g_strdup_printf("cannot start the recording: the limit is %d profiled commands within one another",
                               MAX_COMMANDS);
    return g_strdup_printf("cannot start the recording: %s", g_strerror(-error));
}

int recorder_run(RecorderOrder *order, Delivery *delivery, char **ret_refusal) {
    Exchange *exchange = delivery->exchange;
    Recording *recording = &order->recording;
    Recorder recorder = {exchange, exchange->service->pipeline, order, recording, delivery};
    Wire__Empty nothing = WIRE__EMPTY__INIT;
    uint64_t n_samples_lost = exchange->service->counters->values[COUNTER_SAMPLES_LOST_RING];
    uint64_t n_blocks_lost = exchange->service->counters->values[COUNTER_BLOCKS_LOST];

    /* Probes go on far faster than they come off, so short recordings in a row would queue them up without end. */
    if (recording->probes_native)
        uprobes_wait(pipeline_uprobes(recorder.pipeline), BACKLOG_PATIENCE_NS);
    int r = pipeline_start(recorder.pipeline, recording);
    if (r < 0) {
        *ret_refusal = explain_failure(r);
        return 0;
    }
    if ((!recording->probes_native || start_probes(&recorder)) &&
        exchange_send(exchange, RESPONSE(STARTED, started, &nothing)) >= 0)
        collect(&recorder);
    if (recorder.probes) {
        *ret_refusal = finish_with_probes(&recorder);
    } else {
        selection_warn_of_stall(exchange, &recording->selector, pipeline_stop(recorder.pipeline, recording));
        deliver_and_free(&recorder, recording->store, FOR_EVER_NS, NULL);
    }
    warn_of_losses(exchange, recording->kind, n_samples_lost, n_blocks_lost);
    return recorder.result;
}
