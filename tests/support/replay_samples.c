/*
 * replay_samples CGROUP DIRECTORY: records a cgroup's raw samples, freezes it, and feeds them to the daemon's pipeline
 * and history again and again. Prints the samples replayed, those that were complete, and the CPU's nanoseconds.
 */
#include <poll.h>
#include <stdio.h>

#include "descriptor.h"
#include "history.h"
#include "identity.h"
#include "pipeline_parts.h"

#define RECORDING_NS (3 * NS_PER_SECOND)
#define REPLAY_NS (3 * NS_PER_SECOND)

enum {
    FREQUENCY_HZ = 5000,
    BATCH_SAMPLES = 256,
};

static void keep_record(void *records, const struct record *record, size_t size_bytes) {
    if (record->type == RECORD_SAMPLE && !(record->flags & RECORD_STACK_DROPPED))
        g_ptr_array_add(records, g_bytes_new(record, size_bytes));
}

static void ignore_event(void *records, const Event *event) {
}

static GPtrArray *record_samples(const Scope *scope, const Settings *settings) {
    GPtrArray *records = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    uint32_t limit_bytes = settings->stack_limit_kb * 1024;
    Counters counters = {0};
    Capture *capture;

    if (capture_new(scope, limit_bytes, (CaptureSink){keep_record, ignore_event, records}, &counters, &capture) < 0 ||
        capture_configure(capture, (SamplerOrder){KIND_CPU, FREQUENCY_HZ}, limit_bytes) < 0)
        exit(EXIT_FAILURE);
    for (uint64_t end_ns = clock_now_ns() + RECORDING_NS; clock_now_ns() < end_ns;) {
        poll(&(struct pollfd){capture_fd(capture), POLLIN, 0}, 1, 10);
        capture_drain(capture);
        capture_release(capture);
    }
    scoped_fd freezer_fd = openat(scope->cgroup_fds[0], "cgroup.freeze", O_WRONLY);
    if (write(freezer_fd, "1", 1) != 1)
        exit(EXIT_FAILURE);
    capture_free(capture);

    /* Those that have ended cannot be read. */
    for (guint i = records->len; i-- > 0;) {
        const struct record *record = g_bytes_get_data(records->pdata[i], NULL);

        if (!identity_is_alive((pid_t)record->pid, record->start_time_ns))
            g_ptr_array_remove_index(records, i);
    }
    return records;
}

static void replay_batch(Pipeline *pipeline, GPtrArray *records, uint64_t first) {
    CaptureSink sink = intake_sink(pipeline);
    uint64_t now_ns = clock_now_ns();

    g_mutex_lock(&pipeline->lock);
    for (uint64_t i = 0; i < BATCH_SAMPLES; i++) {
        size_t size_bytes;
        struct record *record = (void *)g_bytes_get_data(records->pdata[(first + i) % records->len], &size_bytes);

        record->time_ns = now_ns - BATCH_SAMPLES + i;
        sink.on_record(sink.context, record, size_bytes);
    }
    crew_flush(pipeline->crew);
    g_mutex_unlock(&pipeline->lock);
}

int main(int argc, char **argv) {
    g_autoptr(Scope) scope = scope_new();
    g_auto(Settings) settings = settings_default();
    Counters counters = {0};
    Pipeline *pipeline;
    uint64_t n_replayed = 0;

    settings.jvm_alloc = settings.faults = false;
    if (argc != 3 || scope_add_cgroup(scope, argv[1]) < 0)
        return EXIT_FAILURE;
    g_autoptr(GPtrArray) records = record_samples(scope, &settings);
    if (!records->len || pipeline_new(scope, &settings, &counters, &pipeline) < 0)
        return EXIT_FAILURE;
    uint64_t start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    History *history = history_new(argv[2], pipeline_stores(pipeline), &counters);
    history_configure(history, true, (Limits){settings.history_age_seconds * NS_PER_SECOND, UINT32_MAX});
    for (uint64_t end_ns = clock_now_ns() + REPLAY_NS; clock_now_ns() < end_ns; n_replayed += BATCH_SAMPLES)
        replay_batch(pipeline, records, n_replayed);
    history_free(history);
    printf("%u %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT "\n", records->len, n_replayed,
           (uint64_t)counters.values[COUNTER_SAMPLES_COMPLETE], clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
    return !pipeline_free(pipeline);
}
