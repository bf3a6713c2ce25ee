#include <unistd.h>

#include "clock.h"
#include "proc_status.h"
#include "requests.h"

static Wire__Figure *add_figure(GPtrArray *figures, const char *key, const char *meaning, uint64_t value) {
    Wire__Figure figure = WIRE__FIGURE__INIT;

    figure.key = (char *)key;
    figure.meaning = (char *)meaning;
    figure.value = value;
    g_ptr_array_add(figures, g_memdup2(&figure, sizeof figure));
    return figures->pdata[figures->len - 1];
}

static void add_total(GPtrArray *figures, const char *key, const char *meaning, uint64_t value, bool is_loss) {
    Wire__Figure *figure = add_figure(figures, key, meaning, value);

    figure->is_total = true;
    figure->is_loss = is_loss;
}

static void add_own_cost(GPtrArray *figures, const PipelineState *state) {
    add_total(figures, "daemon_cpu_ns", "CPU time of the daemon", clock_read_ns(CLOCK_PROCESS_CPUTIME_ID), false);
    add_total(figures, "bpf_cpu_ns", "CPU time in BPF", state->bpf_time_ns, false);
    add_figure(figures, "heap_bytes", "Memory of the daemon's own", proc_status_read(getpid(), "RssAnon") * 1024);
    add_figure(figures, "ring_bytes", "Memory of the rings", state->ring_bytes);
}

static void add_history(GPtrArray *figures, History *history, uint64_t now_ns) {
    int64_t offset_ns = clock_steady_offset_ns();
    g_autoptr(GArray) coverage = history_coverage(history, &KINDS[KIND_CPU], 0, offset_ns);

    add_figure(figures, "history_ns", "History goes back",
               now_ns + offset_ns - g_array_index(coverage, Interval, 0).since_ns);
    add_figure(figures, "history_gaps", "Gaps in it", coverage->len - 1);
    add_figure(figures, "history_bytes", "Its size on disk", history_size_bytes(history));
}

int request_status(Exchange *exchange) {
    const Service *service = exchange->service;
    g_autoptr(GPtrArray) figures = g_ptr_array_new_with_free_func(g_free);
    Wire__Status status = WIRE__STATUS__INIT;

    pipeline_flush(service->pipeline);
    PipelineState state = pipeline_state(service->pipeline);
    StoreState recent = store_state(pipeline_stores(service->pipeline)[KIND_CPU]);
    uint64_t now_ns = clock_now_ns();
    add_figure(figures, "pid", "Process", getpid());
    add_figure(figures, "uptime_ns", "Running for", now_ns - service->started_ns);
    add_figure(figures, "frequency_hz", "Mean sampling rate", service->settings->frequency_hz);
    add_figure(figures, "processes", "Processes followed", state.n_processes);
    add_figure(figures, "recordings", "Recordings in progress", state.n_recordings);
    add_figure(figures, "recent_ns", "Samples in memory go back", now_ns - recent.since_ns);
    add_figure(figures, "recent_bytes", "Memory of those samples", recent.size_bytes);
    add_history(figures, service->history, now_ns);
    add_own_cost(figures, &state);
#define X(id, key, is_loss, meaning) add_total(figures, key, meaning, service->counters->values[COUNTER_##id], is_loss);
    COUNTERS(X)
#undef X

    g_autofree char *fault = history_fault(service->history);
    status.history_fault = fault ? fault : "";
    status.version = PROFD_VERSION;
    status.n_figures = figures->len;
    status.figures = (Wire__Figure **)figures->pdata;
    return exchange_send(exchange, RESPONSE(STATUS, status, &status));
}
