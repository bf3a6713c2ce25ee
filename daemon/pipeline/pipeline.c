#include "pipeline.h"

#include <malloc.h>
#include <sys/eventfd.h>

#include "capture.h"
#include "clock.h"
#include "crew.h"
#include "descriptor.h"
#include "java_probes.h"
#include "jvm.h"
#include "loans.h"
#include "lock.h"

#define IDLE_DRAIN_NS NS_PER_SECOND
#define BRISK_DRAIN_NS (100 * NS_PER_MS) /* fast samplers need new periods */
#define ASKED_FOR_NS (2 * NS_PER_SECOND)
#define SWEEP_NS (10 * NS_PER_SECOND)
#define MAX_IDLE_NS (60 * NS_PER_SECOND)

enum {
    RECORDING_BATCH_BYTES = 4 << 20,
    PROBE_FREQUENCY_HZ = 1000,
    BRISK_FREQUENCY_HZ = 200,
};

/* A process as the pipeline's lock guards it. Its target belongs to whoever does its job. */
typedef struct {
    Target *target;
    TargetState state;
    uint64_t seen_ns;
} Entry;

typedef enum {
    JOB_RECORD,
    JOB_EVENT,
    JOB_FORGET,
} JobType;

typedef struct {
    Job job;
    JobType type;
    Loan regions;    /* of a record */
    uint64_t data[]; /* a record with its kernel frames, or an event */
} Item;

struct Pipeline {
    const Settings *settings;
    Counters *counters;
    Toolkit toolkit;
    Store *recent[N_KINDS];
    Uprobes *uprobes;
    JavaProbes *java_probes;

    GMutex lock;
    Capture *capture;
    Loans loans;
    Crew *crew;
    GHashTable *entries; /* by PID */
    GPtrArray *recordings;
    Stack *spare_stack;
    uint32_t n_commands;
    uint64_t lost_ns;
    uint64_t swept_ns;
    uint64_t max_delay_ns; /* the least that a target has lately asked for */
    uint64_t asked_ns;
};

/* Of `size_bytes`, the last `lent_bytes` stay where they are. */
static void add_job(Pipeline *pipeline, JobType type, pid_t pid, const void *data, size_t size_bytes,
                    size_t lent_bytes) {
    Item *item = g_malloc(sizeof *item + size_bytes - lent_bytes);

    *item = (Item){{.key = pid, .size_bytes = sizeof *item + size_bytes}, type};
    if (data)
        memcpy(item->data, data, size_bytes - lent_bytes);
    if (lent_bytes)
        loans_begin(&pipeline->loans, &item->regions, (const uint8_t *)data + size_bytes - lent_bytes, lent_bytes);
    crew_add(pipeline->crew, &item->job);
}

static void free_job(void *context, Job *job) {
    Item *item = (Item *)job;

    if (item->regions.bytes)
        loans_end(&((Pipeline *)context)->loans, &item->regions);
    g_free(item);
}

static float count_events(const struct record *record) {
    return record->kind == KIND_CPU ? 1 : (float)record->weight / (float)MAX(record->size_bytes, 1);
}

static void store_sample(Pipeline *pipeline, const struct record *record, Origin *origin, const Stack *stack) {
    Sample sample = {.time_ns = record->time_ns, .weight = record->weight, .count = count_events(record)};
    bool is_wanted = record->sampler == 0;

    if (is_wanted)
        store_add(pipeline->recent[record->kind], sample, origin, stack);
    for (guint i = 0; i < pipeline->recordings->len; i++) {
        const Recording *recording = pipeline->recordings->pdata[i];

        if (recording_wants(recording, record, origin)) {
            store_add(recording->store, sample, origin, stack);
            is_wanted = true;
        }
    }
    counters_add(pipeline->counters, is_wanted ? COUNTER_SAMPLES_STORED : COUNTER_SAMPLES_UNWANTED, 1);
    if (is_wanted && stack->is_complete)
        counters_add(pipeline->counters, COUNTER_SAMPLES_COMPLETE, 1);
    if (record->flags & RECORD_STACK_DROPPED)
        counters_add(pipeline->counters, COUNTER_STACKS_LOST, 1);
}

static void on_record(void *context, const struct record *record, size_t size_bytes) {
    Pipeline *pipeline = context;

    if (record->type == RECORD_EXIT) {
        add_job(pipeline, JOB_FORGET, (pid_t)record->pid, NULL, 0, 0);
    } else if (!crew_is_full(pipeline->crew, record->pid)) {
        add_job(pipeline, JOB_RECORD, (pid_t)record->pid, record, size_bytes,
                size_bytes - sizeof *record - record->n_kernel_frames * sizeof(uint64_t));
    } else {
        Origin *origin = toolkit_sample(&pipeline->toolkit, record, STEP_STACK_DROPPED, pipeline->spare_stack);

        store_sample(pipeline, record, origin, pipeline->spare_stack);
        counters_add(pipeline->counters, COUNTER_STACKS_LOST, !(record->flags & RECORD_STACK_DROPPED));
        origin_unref(origin);
    }
}

static void on_event(void *context, const Event *event) {
    Pipeline *pipeline = context;

    if (event->type != EVENT_LOST && !crew_is_full(pipeline->crew, event->pid)) {
        add_job(pipeline, JOB_EVENT, event->pid, event, sizeof *event + strlen(event->path) + 1, 0);
        return;
    }
    counters_add(pipeline->counters, COUNTER_EVENTS_LOST, event->type != EVENT_LOST);
    pipeline->lost_ns = event->time_ns;
}

static void sweep(Pipeline *pipeline, uint64_t now_ns) {
    uint64_t kept_ns = 60 * NS_PER_SECOND * pipeline->settings->recent_minutes;
    GHashTableIter next;
    void *pid, *entry;

    pipeline->swept_ns = now_ns;
    g_hash_table_iter_init(&next, pipeline->entries);
    while (g_hash_table_iter_next(&next, &pid, &entry))
        if (((Entry *)entry)->seen_ns + MAX_IDLE_NS < now_ns &&
            !crew_is_busy_with(pipeline->crew, GPOINTER_TO_INT(pid)))
            add_job(pipeline, JOB_FORGET, GPOINTER_TO_INT(pid), NULL, 0, 0);
    for (int kind = 0; kind < N_KINDS; kind++)
        store_expire(pipeline->recent[kind], now_ns - MIN(kept_ns, now_ns));
    catalog_trim(pipeline->toolkit.catalog);
    malloc_trim(0);
}

static void drain(void *context) {
    Pipeline *pipeline = context;
    uint64_t now_ns = clock_now_ns();

    if (now_ns - pipeline->swept_ns > SWEEP_NS)
        sweep(pipeline, now_ns);
    capture_drain(pipeline->capture);
    loans_tend(&pipeline->loans);
    capture_tend(pipeline->capture);
}

static uint64_t patience_ns(void *context) {
    Pipeline *pipeline = context;
    bool is_brisk = pipeline->recordings->len || pipeline->settings->frequency_hz > BRISK_FREQUENCY_HZ;

    /* It grows step by step, since a target that is seldom sampled asks seldom. */
    if (clock_now_ns() > pipeline->asked_ns + ASKED_FOR_NS) {
        pipeline->max_delay_ns = MIN(10 * pipeline->max_delay_ns, IDLE_DRAIN_NS);
        pipeline->asked_ns = clock_now_ns();
    }
    return MIN(pipeline->max_delay_ns, is_brisk ? BRISK_DRAIN_NS : IDLE_DRAIN_NS);
}

static void note_state(Pipeline *pipeline, Entry *entry, uint64_t time_ns) {
    bool had_jvm = entry->state.has_jvm;

    entry->state = target_state(entry->target);
    if (entry->state.has_jvm && !had_jvm && pipeline->settings->jvm_alloc)
        java_probes_add(pipeline->java_probes, entry->target->process->identity.pid);
    if (entry->state.max_delay_ns && entry->state.max_delay_ns <= 2 * pipeline->max_delay_ns) {
        pipeline->max_delay_ns = entry->state.max_delay_ns;
        pipeline->asked_ns = time_ns;
    }
}

static Entry *find_entry(const Pipeline *pipeline, pid_t pid) {
    return g_hash_table_lookup(pipeline->entries, GINT_TO_POINTER(pid));
}

static void free_entry(void *entry) {
    target_free(((Entry *)entry)->target);
    g_free(entry);
}

static void forget(Pipeline *pipeline, pid_t pid) {
    Entry *entry = find_entry(pipeline, pid);

    if (!entry)
        return;
    g_hash_table_steal(pipeline->entries, GINT_TO_POINTER(pid));
    g_mutex_unlock(&pipeline->lock);
    free_entry(entry);
    g_mutex_lock(&pipeline->lock);
}

static Entry *renew(Pipeline *pipeline, pid_t pid, uint64_t time_ns) {
    Entry *entry = g_new(Entry, 1);

    forget(pipeline, pid);
    *entry = (Entry){.target = target_new(pid, &pipeline->toolkit), .seen_ns = time_ns};
    g_hash_table_insert(pipeline->entries, GINT_TO_POINTER(pid), entry);
    return entry;
}

static const char *find_obstacle(Pipeline *pipeline, pid_t pid, bool may_wait) {
    if (!pipeline->settings->jvm_alloc)
        return "no allocation samples: they are switched off (set `jvm.alloc = on`)";
    return java_probes_obstacle(pipeline->java_probes, pid, may_wait);
}

static void handle_record(Pipeline *pipeline, const struct record *record, const Loan *regions, Stack *stack) {
    Entry *entry = find_entry(pipeline, (pid_t)record->pid);
    uint64_t lost_ns = pipeline->lost_ns;

    if (!entry || ((record->flags & RECORD_USER) && !process_matches(entry->target->process, record)))
        entry = renew(pipeline, (pid_t)record->pid, record->time_ns);
    const uint8_t *bytes;
    Origin *origin;
    do {
        bytes = regions->bytes;
        g_mutex_unlock(&pipeline->lock);
        origin = target_sample(entry->target, record, bytes, lost_ns, stack);
        g_mutex_lock(&pipeline->lock);
    } while (bytes != regions->bytes);
    store_sample(pipeline, record, origin, stack);
    entry->seen_ns = record->time_ns;
    note_state(pipeline, entry, record->time_ns);
    for (guint i = 0; entry->state.has_jvm && i < pipeline->recordings->len; i++) {
        Recording *recording = pipeline->recordings->pdata[i];

        if (recording->kind->id == KIND_ALLOC && !recording->jvm_obstacle &&
            recording_covers(recording, origin->pid, record->commands))
            recording->jvm_obstacle = find_obstacle(pipeline, origin->pid, false);
    }
}

/* Tells the recordings that are about a process of its new code. Returns whether one of them runs it as its command. */
static bool tell_recordings(const Pipeline *pipeline, const Event *event) {
    struct lineage lineage =
        pipeline->recordings->len ? capture_lineage(pipeline->capture, event->pid) : (struct lineage){0};
    bool is_command = false;

    for (guint i = 0; i < pipeline->recordings->len; i++) {
        Recording *recording = pipeline->recordings->pdata[i];

        if (!recording_covers(recording, event->pid, lineage.commands))
            continue;
        is_command |= recording->command != 0;
        if (recording->probes_native)
            recording_note_change(recording, (Change){event->pid, event->time_ns});
    }
    return is_command;
}

static void handle_event(Pipeline *pipeline, const Event *event) {
    Entry *entry =
        event->type == EVENT_MAP ? find_entry(pipeline, event->pid) : renew(pipeline, event->pid, event->time_ns);
    const Entry *parent = event->type == EVENT_FORK ? find_entry(pipeline, event->parent) : NULL;
    bool is_command = (event->type == EVENT_FORK || event->inode) && tell_recordings(pipeline, event);

    if (event->type == EVENT_EXEC) {
        process_begin(entry->target->process, NULL, event->time_ns);
    } else if (parent && !crew_is_busy_with(pipeline->crew, event->parent)) {
        process_begin(entry->target->process, parent->target->process, event->time_ns);
    } else if (event->type == EVENT_MAP && entry) {
        bool makes_precise = target_loads_jvm(event) && (pipeline->settings->jvm_precise || is_command);

        g_mutex_unlock(&pipeline->lock);
        target_map(entry->target, event, makes_precise);
        g_mutex_lock(&pipeline->lock);
        if (target_loads_jvm(event))
            note_state(pipeline, entry, event->time_ns);
    }
}

static void run(void *context, Job *job, void *stack) {
    const Item *item = (const Item *)job;

    if (item->type == JOB_RECORD)
        handle_record(context, (const struct record *)item->data, &item->regions, stack);
    else if (item->type == JOB_EVENT)
        handle_event(context, (const Event *)item->data);
    else
        forget(context, (pid_t)job->key);
}

static void *new_stack(void) {
    return stack_new();
}

int pipeline_new(const Scope *scope, const Settings *settings, Counters *counters, Pipeline **ret) {
    Pipeline *pipeline = g_new(Pipeline, 1);

    *pipeline = (Pipeline){
        .settings = settings,
        .counters = counters,
        .toolkit = toolkit_make(counters),
        .entries = g_hash_table_new_full(NULL, NULL, NULL, free_entry),
        .recordings = g_ptr_array_new(),
        .max_delay_ns = IDLE_DRAIN_NS,
        .spare_stack = stack_new(),
    };
    for (int kind = 0; kind < N_KINDS; kind++)
        pipeline->recent[kind] = store_new((size_t)settings->recent_memory_mb << 20, counters);
    int r = capture_new(scope, (SamplerOrder){KIND_CPU, settings->frequency_hz, .with_faults = settings->faults},
                        settings->stack_limit_kb * 1024, (CaptureSink){on_record, on_event, pipeline}, counters,
                        &pipeline->capture);
    if (r < 0) {
        pipeline_free(pipeline);
        return r;
    }
    pipeline->loans.capture = pipeline->capture;
    pipeline->uprobes = uprobes_new(capture_programs(pipeline->capture));
    pipeline->java_probes = java_probes_new(pipeline->uprobes, pipeline->toolkit.catalog, counters);
    CrewOwner owner = {pipeline,  capture_fd(pipeline->capture), drain, patience_ns, run, free_job,
                       new_stack, (GDestroyNotify)stack_free};
    g_mutex_lock(&pipeline->lock);
    pipeline->crew = crew_new(owner, &pipeline->lock, counters);
    g_mutex_unlock(&pipeline->lock);
    *ret = pipeline;
    return 0;
}

bool pipeline_free(Pipeline *pipeline) {
    if ((pipeline->crew && !crew_free(pipeline->crew)) || !java_probes_free(pipeline->java_probes))
        return false;
    uprobes_free(pipeline->uprobes);
    capture_free(pipeline->capture);
    g_hash_table_unref(pipeline->entries);
    g_ptr_array_unref(pipeline->recordings);
    stack_free(pipeline->spare_stack);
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

Store *pipeline_recent(Pipeline *pipeline, const Kind *kind) {
    return pipeline->recent[kind->id];
}

Catalog *pipeline_catalog(Pipeline *pipeline) {
    return pipeline->toolkit.catalog;
}

Uprobes *pipeline_uprobes(Pipeline *pipeline) {
    return pipeline->uprobes;
}

int pipeline_probe_jvm(Pipeline *pipeline, pid_t pid, const char **ret_obstacle) {
    Process *process = process_new(pid, pipeline->toolkit.catalog, pipeline->counters);
    bool is_read = pipeline_sees(pipeline, pid) && process_identify(process) && process_refresh(process);
    bool is_jvm = jvm_find_library(process);

    process_free(process);
    if (!is_jvm)
        return is_read ? -ENOENT : -ESRCH;
    if (pipeline->settings->jvm_alloc)
        java_probes_add(pipeline->java_probes, pid);
    *ret_obstacle = find_obstacle(pipeline, pid, true);
    return 0;
}

bool pipeline_sees(Pipeline *pipeline, pid_t pid) {
    LOCK_SCOPE(&pipeline->lock);

    return capture_sees(pipeline->capture, pid);
}

TargetState pipeline_target_state(Pipeline *pipeline, pid_t pid) {
    LOCK_SCOPE(&pipeline->lock);
    const Entry *entry = find_entry(pipeline, pid);

    TargetState state = entry ? entry->state : (TargetState){0};
    if (!state.note)
        state.note = java_probes_obstacle(pipeline->java_probes, pid, false);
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
    if (r >= 0 && (recording->frequency_hz || recording->probes_native)) {
        SamplerOrder order = {recording->kind->id,
                              recording->frequency_hz ? recording->frequency_hz : PROBE_FREQUENCY_HZ, only_pid,
                              recording->command};

        r = recording->sampler = capture_add_sampler(pipeline->capture, order);
    }
    if (r < 0)
        return r;
    recording->shared = &capture_programs(pipeline->capture)->bss->samplers[recording->sampler];
    recording->changes = g_array_new(FALSE, FALSE, sizeof(Change));
    recording->changes_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    recording->since_ns = clock_now_ns();
    recording->until_ns = UINT64_MAX;
    recording->store = store_new(SIZE_MAX, pipeline->counters);
    g_ptr_array_add(pipeline->recordings, recording);
    return 0;
}

Store *pipeline_collect(Pipeline *pipeline, Recording *recording) {
    LOCK_SCOPE(&pipeline->lock);
    Store *full = recording->store;

    if (store_state(full).size_bytes < RECORDING_BATCH_BYTES)
        return NULL;
    recording->store = store_new(SIZE_MAX, pipeline->counters);
    return full;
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
    pid_t stuck = (pid_t)crew_flush(pipeline->crew);
    g_ptr_array_remove_fast(pipeline->recordings, recording);
    g_array_unref(recording->changes);
    descriptor_close(&recording->changes_fd);
    return stuck;
}

PipelineState pipeline_state(Pipeline *pipeline) {
    LOCK_SCOPE(&pipeline->lock);

    return (PipelineState){g_hash_table_size(pipeline->entries), pipeline->recordings->len,
                           capture_ring_bytes(pipeline->capture), capture_bpf_time_ns(pipeline->capture)};
}
