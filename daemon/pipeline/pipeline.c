#include <sys/eventfd.h>

#include "descriptor.h"
#include "jvm.h"
#include "lock.h"
#include "pipeline_parts.h"

enum {
    TIMELINE_PART = 8, /* of the memory that a kind of samples has */
};

int pipeline_configure(Pipeline *pipeline) {
    const Settings *settings = pipeline->settings;
    size_t memory_bytes = (size_t)settings->recent_memory_mb << 20;

    for (int kind = 0; kind < N_KINDS; kind++)
        store_set_limit(pipeline->recent[kind], memory_bytes / (KINDS[kind].is_timeline ? TIMELINE_PART : 1),
                        sysconf(_SC_NPROCESSORS_ONLN));
    census_set_rules(pipeline->census, &settings->rules);
    jvm_watches_set_probing(pipeline->jvms, settings->jvm_alloc);
    LOCK_SCOPE(&pipeline->lock);
    rules_clear(&pipeline->wall_rules);
    pipeline->wall_rules = rules_copy(&settings->wall_rules);
    if (!rules_exist(&pipeline->wall_rules))
        g_clear_pointer(&pipeline->patrol, patrol_end);
    else if (!pipeline->patrol)
        pipeline->patrol = patrol_new(pipeline, NULL);
    return capture_configure(pipeline->capture,
                             (SamplerOrder){KIND_CPU, settings->frequency_hz, .with_faults = settings->faults},
                             settings->stack_limit_kb * 1024);
}

static int start(Pipeline *pipeline, const Scope *scope) {
    int r = capture_new(scope, pipeline->settings->stack_limit_kb * 1024, intake_sink(pipeline), pipeline->counters,
                        &pipeline->capture);
    if (r < 0)
        return r;
    pipeline->loans.capture = pipeline->capture;
    pipeline->census = census_new(capture_gate(pipeline->capture));
    pipeline->uprobes = uprobes_new(capture_programs(pipeline->capture));
    pipeline->jvms = jvm_watches_new((WatchTools){pipeline->uprobes, pipeline->toolkit.catalog, pipeline->census,
                                                  pipeline->timeline, pipeline->counters});
    r = pipeline_configure(pipeline);
    if (r < 0)
        return r;
    LOCK_SCOPE(&pipeline->lock);
    pipeline->crew = crew_new(intake_crew_owner(pipeline), &pipeline->lock, pipeline->counters);
    return 0;
}

int pipeline_new(const Scope *scope, const Settings *settings, Counters *counters, Pipeline **ret) {
    Pipeline *pipeline = g_new(Pipeline, 1);

    *pipeline = (Pipeline){
        .settings = settings,
        .counters = counters,
        .toolkit = toolkit_make(counters),
        .entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free),
        .recordings = g_ptr_array_new(),
        .spare_stack = stack_new(),
    };
    for (int kind = 0; kind < N_KINDS; kind++)
        pipeline->recent[kind] =
            store_new(KINDS[kind].is_timeline || KINDS[kind].is_wait ? STORE_ROUNDS_TIMES : STORE_ROUNDS_ALL, counters);
    pipeline->timeline = timeline_new(pipeline->recent);
    int r = start(pipeline, scope);
    if (r < 0)
        pipeline_free(pipeline);
    else
        *ret = pipeline;
    return r;
}

bool pipeline_free(Pipeline *pipeline) {
    if ((pipeline->crew && !crew_free(pipeline->crew)) || !jvm_watches_free(pipeline->jvms))
        return false;
    patrol_end(pipeline->patrol);
    rules_clear(&pipeline->wall_rules);
    uprobes_free(pipeline->uprobes);
    census_free(pipeline->census);
    capture_free(pipeline->capture);
    g_hash_table_unref(pipeline->entries);
    g_ptr_array_unref(pipeline->recordings);
    stack_free(pipeline->spare_stack);
    timeline_free(pipeline->timeline);
    for (int kind = 0; kind < N_KINDS; kind++)
        store_free(pipeline->recent[kind]);
    toolkit_clear(&pipeline->toolkit);
    g_free(pipeline);
    return true;
}

pid_t pipeline_flush(Pipeline *pipeline) {
    LOCK_SCOPE(&pipeline->lock);

    return (pid_t)crew_flush(pipeline->crew);
}

bool pipeline_is_stuck_with(Pipeline *pipeline, pid_t pid) {
    LOCK_SCOPE(&pipeline->lock);

    return crew_is_stuck_with(pipeline->crew, pid);
}

void pipeline_sample_waits(Pipeline *pipeline) {
    LOCK_SCOPE(&pipeline->lock);

    if (pipeline->patrol)
        patrol_tend(pipeline->patrol, true);
}

bool pipeline_keeps_waits(Pipeline *pipeline, const Labels *labels) {
    LOCK_SCOPE(&pipeline->lock);

    return pipeline->patrol && rules_admit(&pipeline->wall_rules, labels);
}

const Toolkit *pipeline_toolkit(Pipeline *pipeline) {
    return &pipeline->toolkit;
}

Lookout *pipeline_lookout(Pipeline *pipeline) {
    return capture_lookout(pipeline->capture);
}

Store *const *pipeline_stores(Pipeline *pipeline) {
    return pipeline->recent;
}

Census *pipeline_census(Pipeline *pipeline) {
    return pipeline->census;
}

Catalog *pipeline_catalog(Pipeline *pipeline) {
    return pipeline->toolkit.catalog;
}

Uprobes *pipeline_uprobes(Pipeline *pipeline) {
    return pipeline->uprobes;
}

JvmWatches *pipeline_jvms(Pipeline *pipeline) {
    return pipeline->jvms;
}

int pipeline_probe_jvm(Pipeline *pipeline, pid_t pid, const char **ret_obstacle) {
    Process *process = process_new(pid, pipeline->toolkit.catalog, pipeline->counters);
    bool is_read = process_identify(process) && process_refresh(process);
    bool is_jvm = jvm_find_library(process);

    process_free(process);
    if (!is_jvm)
        return is_read ? -ENOENT : -ESRCH;
    jvm_watches_add(pipeline->jvms, pid);
    *ret_obstacle = jvm_watches_obstacle(pipeline->jvms, pid, true);
    return 0;
}

TargetState pipeline_target_state(Pipeline *pipeline, pid_t pid) {
    LOCK_SCOPE(&pipeline->lock);
    const Entry *entry = g_hash_table_lookup(pipeline->entries, GINT_TO_POINTER(pid));

    TargetState state = entry ? entry->state : (TargetState){0};
    if (!state.note && pipeline->settings->jvm_alloc)
        state.note = jvm_watches_obstacle(pipeline->jvms, pid, false);
    return state;
}

int pipeline_start(Pipeline *pipeline, Recording *recording) {
    LOCK_SCOPE(&pipeline->lock);
    pid_t only_pid = recording->selector.n_pids == 1 ? (pid_t)recording->selector.pids[0] : 0;
    int r = 0;

    if (recording->command_pid) {
        recording->command = ++pipeline->n_commands;
        r = capture_mark_command(pipeline->capture, recording->command_pid, recording->command);
    }
    if (r >= 0 && recording->frequency_hz && !recording->kind->is_wait) {
        const Viewer *viewer = &recording->selector.viewer;
        /* Whoever may not probe a process may not make its probes cost more, either. */
        SamplerOrder order = {recording->kind->id, recording->frequency_hz, only_pid, recording->command,
                              viewer->reads_all && recording->kind->id == KIND_CPU ? 0 : viewer->uid};

        r = recording->sampler = capture_add_sampler(pipeline->capture, order);
    }
    if (r < 0)
        return r;
    recording->shared = &capture_programs(pipeline->capture)->bss->samplers[recording->sampler];
    recording->changes = g_array_new(FALSE, FALSE, sizeof(Change));
    recording->changes_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    recording->since_ns = clock_now_ns();
    recording->until_ns = UINT64_MAX;
    recording->store = store_new(STORE_EXACT, pipeline->counters);
    g_ptr_array_add(pipeline->recordings, recording);
    if (recording->kind->is_wait) {
        recording->patrol = patrol_new(pipeline, recording);
        crew_wake(pipeline->crew);
    }
    return 0;
}

GArray *pipeline_take_changes(Pipeline *pipeline, Recording *recording) {
    LOCK_SCOPE(&pipeline->lock);
    GArray *changes = recording->changes;

    eventfd_read(recording->changes_fd, &(eventfd_t){0});
    recording->changes = g_array_new(FALSE, FALSE, sizeof(Change));
    return changes;
}

pid_t pipeline_stop(Pipeline *pipeline, Recording *recording) {
    LOCK_SCOPE(&pipeline->lock);

    recording->until_ns = MIN(recording->until_ns, clock_now_ns());
    if (recording->sampler)
        capture_remove_sampler(pipeline->capture, recording->sampler);
    if (recording->patrol)
        patrol_finish(recording->patrol);
    pid_t stuck = (pid_t)crew_flush(pipeline->crew);
    g_clear_pointer(&recording->patrol, patrol_end);
    g_ptr_array_remove_fast(pipeline->recordings, recording);
    g_array_unref(recording->changes);
    descriptor_close(&recording->changes_fd);
    return stuck;
}

PipelineState pipeline_state(Pipeline *pipeline) {
    LOCK_SCOPE(&pipeline->lock);

    return (PipelineState){g_hash_table_size(pipeline->entries), pipeline->recordings->len,
                           capture_ring_bytes(pipeline->capture), capture_bpf_time_ns(pipeline->capture),
                           pipeline->drained_ns};
}
