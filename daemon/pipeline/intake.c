#include <malloc.h>

#include "pipeline_parts.h"

#define IDLE_DRAIN_NS NS_PER_SECOND
#define BRISK_DRAIN_NS (100 * NS_PER_MS) /* fast samplers need new periods */
#define ASKED_FOR_NS (2 * NS_PER_SECOND)
#define SWEEP_NS (10 * NS_PER_SECOND)
#define MAX_IDLE_NS (60 * NS_PER_SECOND)

enum {
    BRISK_FREQUENCY_HZ = 200
};

typedef enum {
    JOB_RECORD,
    JOB_EVENT,
    JOB_FORGET,
    JOB_BEAT,
} JobType;

typedef struct {
    Job job;
    JobType type;
    Loan regions; /* of a record */
    Beat *beat;
    uint64_t data[]; /* a record with its kernel frames, or an event */
} Item;

/* Of `size_bytes`, the last `lent_bytes` stay where they are. */
static void add_job(Pipeline *pipeline, JobType type, pid_t pid, const void *data, size_t size_bytes,
                    size_t lent_bytes) {
    Item *item = g_malloc(sizeof *item + MAX(size_bytes - lent_bytes, sizeof(struct record)));

    *item = (Item){{.key = pid, .size_bytes = sizeof *item + size_bytes}, type};
    if (data)
        memcpy(item->data, data, size_bytes - lent_bytes);
    if (lent_bytes)
        loans_begin(&pipeline->loans, &item->regions, (const uint8_t *)data + size_bytes - lent_bytes, lent_bytes);
    crew_add(pipeline->crew, &item->job);
}

void intake_add_beat(Pipeline *pipeline, pid_t pid, Beat *beat, size_t size_bytes) {
    Item item = {{.key = pid, .size_bytes = sizeof item + size_bytes}, JOB_BEAT, .beat = beat};

    if (crew_is_full(pipeline->crew, pid)) {
        counters_add(pipeline->counters, COUNTER_ROUNDS_LOST, 1);
        beat_free(beat);
    } else {
        crew_add(pipeline->crew, g_memdup2(&item, sizeof item));
    }
}

static void free_job(void *context, Job *job) {
    Item *item = (Item *)job;

    if (item->beat)
        beat_free(item->beat);
    if (item->regions.bytes)
        loans_end(&((Pipeline *)context)->loans, &item->regions);
    g_free(item);
}

static void on_record(void *context, const struct record *record, size_t size_bytes) {
    Pipeline *pipeline = context;
    pid_t pid = (pid_t)record->pid;
    bool is_full = crew_is_full(pipeline->crew, pid);

    if (record->type == RECORD_SAMPLE && is_full)
        handling_sample_blindly(pipeline, record);
    else if (record->type == RECORD_SAMPLE)
        add_job(pipeline, JOB_RECORD, pid, record, size_bytes,
                size_bytes - sizeof *record - record->n_kernel_frames * sizeof(uint64_t));
    else if (is_full && (record->type == RECORD_START || record->type == RECORD_EXEC))
        counters_add(pipeline->counters, COUNTER_EVENTS_LOST, 1);
    else
        add_job(pipeline, JOB_RECORD, pid, record, size_bytes, 0);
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
        store_expire(pipeline->recent[kind], now_ns - MIN(kept_ns, now_ns), UINT64_MAX);
    catalog_trim(pipeline->toolkit.catalog);
    malloc_trim(0);
}

static void note_loss(Pipeline *pipeline, uint64_t n_lost, uint64_t now_ns) {
    g_autoptr(Origin) nobody = origin_new(&(struct record){.owner = NO_OWNER}, NULL, NULL);

    timeline_add(pipeline->timeline, KIND_LOSS, "full ring",
                 (Sample){now_ns, now_ns - pipeline->drained_ns, (float)n_lost}, nobody);
}

/* NULL for a recording that has none. The standing one comes last. */
static Patrol *patrol_at(const Pipeline *pipeline, guint index) {
    return index < pipeline->recordings->len ? ((Recording *)pipeline->recordings->pdata[index])->patrol
                                             : pipeline->patrol;
}

static void drain(void *context) {
    Pipeline *pipeline = context;
    const _Atomic uint64_t *n_lost = &pipeline->counters->values[COUNTER_SAMPLES_LOST_RING];
    uint64_t n_lost_before = *n_lost;
    uint64_t now_ns = clock_now_ns();

    if (now_ns - pipeline->swept_ns > SWEEP_NS)
        sweep(pipeline, now_ns);
    capture_drain(pipeline->capture);
    if (*n_lost > n_lost_before)
        note_loss(pipeline, *n_lost - n_lost_before, now_ns);
    pipeline->drained_ns = now_ns;
    loans_tend(&pipeline->loans);
    capture_tend(pipeline->capture);
    for (guint i = 0; i <= pipeline->recordings->len; i++)
        if (patrol_at(pipeline, i))
            patrol_tend(patrol_at(pipeline, i), false);
}

static uint64_t patience_ns(void *context) {
    Pipeline *pipeline = context;
    bool is_brisk = pipeline->recordings->len || pipeline->settings->frequency_hz > BRISK_FREQUENCY_HZ;

    /* It grows step by step, since a target that is seldom sampled asks seldom. */
    if (clock_now_ns() > pipeline->asked_ns + ASKED_FOR_NS) {
        pipeline->max_delay_ns = MIN(10 * pipeline->max_delay_ns, IDLE_DRAIN_NS);
        pipeline->asked_ns = clock_now_ns();
    }
    uint64_t now_ns = clock_now_ns();
    uint64_t due_ns = now_ns + MIN(pipeline->max_delay_ns, is_brisk ? BRISK_DRAIN_NS : IDLE_DRAIN_NS);
    for (guint i = 0; i <= pipeline->recordings->len; i++)
        if (patrol_at(pipeline, i))
            due_ns = MIN(due_ns, patrol_due_ns(patrol_at(pipeline, i)));
    return due_ns - MIN(now_ns, due_ns);
}

static void run(void *context, Job *job, void *stack) {
    Item *item = (Item *)job;
    struct record *record = (struct record *)item->data;

    if (item->type == JOB_FORGET)
        handling_forget(context, (pid_t)job->key);
    else if (item->type == JOB_BEAT)
        beat_walk(item->beat, stack);
    else if (item->type == JOB_EVENT)
        handling_event(context, (const Event *)item->data);
    else if (record->type == RECORD_SAMPLE)
        handling_sample(context, record, &item->regions, stack);
    else
        handling_notice(context, record);
}

static void *new_stack(void) {
    return stack_new();
}

CaptureSink intake_sink(Pipeline *pipeline) {
    return (CaptureSink){on_record, on_event, pipeline};
}

CrewOwner intake_crew_owner(Pipeline *pipeline) {
    pipeline->max_delay_ns = IDLE_DRAIN_NS;
    pipeline->drained_ns = clock_now_ns();
    return (CrewOwner){pipeline,  capture_fd(pipeline->capture), drain, patience_ns, run, free_job,
                       new_stack, (GDestroyNotify)stack_free};
}
