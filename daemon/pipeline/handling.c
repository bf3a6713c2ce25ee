#include "pipeline_parts.h"

static Entry *find_entry(const Pipeline *pipeline, pid_t pid) {
    return g_hash_table_lookup(pipeline->entries, GINT_TO_POINTER(pid));
}

void entry_free(void *entry) {
    target_free(((Entry *)entry)->target);
    g_free(entry);
}

void handling_forget(Pipeline *pipeline, pid_t pid) {
    Entry *entry = find_entry(pipeline, pid);

    if (!entry)
        return;
    g_hash_table_steal(pipeline->entries, GINT_TO_POINTER(pid));
    g_mutex_unlock(&pipeline->lock);
    entry_free(entry);
    g_mutex_lock(&pipeline->lock);
}

static Entry *renew(Pipeline *pipeline, pid_t pid, uint64_t time_ns) {
    Entry *entry = g_new(Entry, 1);

    handling_forget(pipeline, pid);
    *entry = (Entry){.target = target_new(pid, &pipeline->toolkit), .seen_ns = time_ns, .owner = NO_OWNER};
    g_hash_table_insert(pipeline->entries, GINT_TO_POINTER(pid), entry);
    return entry;
}

/* BPF cannot tell whether a task that has let go of its memory was dumpable. */
static void settle_owner(Entry *entry, struct record *record) {
    if (!(record->flags & RECORD_NO_MEMORY))
        entry->owner = record->owner;
    else if (entry->owner.uid != record->owner.uid)
        record->owner = NO_OWNER;
}

static float count_events(const struct record *record) {
    return record->kind == KIND_CPU ? 1 : (float)record->weight / (float)MAX(record->size_bytes, 1);
}

static void store_sample(Pipeline *pipeline, const struct record *record, Origin *origin, const Stack *stack) {
    Sample sample = {.time_ns = record->time_ns, .weight = record->weight, .count = count_events(record)};
    /* It may have been taken just before the verdict on it changed. */
    bool is_admitted = census_admits(pipeline->census, origin->labels);
    bool is_wanted = is_admitted && record->sampler == 0;

    if (is_wanted)
        store_add(pipeline->recent[record->kind], sample, origin, stack);
    for (guint i = 0; is_admitted && i < pipeline->recordings->len; i++) {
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

void handling_sample_blindly(Pipeline *pipeline, const struct record *record) {
    g_autoptr(Labels) labels = places_recall(census_places(pipeline->census), record->cgroups);
    g_autoptr(Origin) origin = origin_new(record, labels, NULL);

    if (record->flags & RECORD_NO_MEMORY)
        origin->owner = NO_OWNER;
    stack_reset(pipeline->spare_stack);
    unwinder_give_up(pipeline->toolkit.unwinder, STEP_STACK_DROPPED, pipeline->spare_stack);
    store_sample(pipeline, record, origin, pipeline->spare_stack);
    counters_add(pipeline->counters, COUNTER_STACKS_LOST, !(record->flags & RECORD_STACK_DROPPED));
}

static void note_state(Pipeline *pipeline, Entry *entry, uint64_t time_ns) {
    bool had_jvm = entry->state.has_jvm;

    entry->state = target_state(entry->target);
    if (entry->state.has_jvm && !had_jvm)
        jvm_watches_add(pipeline->jvms, entry->target->process->identity.pid);
    if (entry->state.max_delay_ns && entry->state.max_delay_ns <= 2 * pipeline->max_delay_ns) {
        pipeline->max_delay_ns = entry->state.max_delay_ns;
        pipeline->asked_ns = time_ns;
    }
}

static void note_obstacles(Pipeline *pipeline, const struct record *record, const Origin *origin) {
    for (guint i = 0; i < pipeline->recordings->len; i++) {
        Recording *recording = pipeline->recordings->pdata[i];

        if (recording->kind->id == KIND_ALLOC && !recording->jvm_obstacle &&
            recording_covers(recording, origin->pid, record->commands) &&
            selector_matches(&recording->selector, origin))
            recording->jvm_obstacle = jvm_watches_obstacle(pipeline->jvms, origin->pid, false);
    }
}

/* Only a process that has faults can grow. It is called without the lock. */
static void note_memory(const Pipeline *pipeline, Target *target, uint64_t time_ns, Origin *origin) {
    uint64_t bytes = target_weigh(target, time_ns);

    if (bytes)
        timeline_add(pipeline->timeline, KIND_MEMORY, "private_bytes", (Sample){time_ns, bytes, 1}, origin);
}

Entry *handling_find_entry(Pipeline *pipeline, const struct record *head) {
    Entry *entry = find_entry(pipeline, (pid_t)head->pid);

    return entry && (!(head->flags & RECORD_USER) || process_matches(entry->target->process, head))
               ? entry
               : renew(pipeline, (pid_t)head->pid, head->time_ns);
}

void handling_note_sample(Pipeline *pipeline, Entry *entry, uint64_t time_ns) {
    entry->seen_ns = time_ns;
    note_state(pipeline, entry, time_ns);
}

void handling_sample(Pipeline *pipeline, struct record *record, const Loan *regions, Stack *stack) {
    Entry *entry = handling_find_entry(pipeline, record);
    uint64_t lost_ns = pipeline->lost_ns;
    const uint8_t *bytes;
    Origin *origin;

    settle_owner(entry, record);
    do {
        bytes = regions->bytes;
        g_mutex_unlock(&pipeline->lock);
        g_autoptr(Labels) labels = places_find(census_places(pipeline->census), record->cgroups);
        target_sample(entry->target, record, bytes, lost_ns, stack);
        origin = target_origin(entry->target, record, labels);
        if (record->kind == KIND_FAULTS)
            note_memory(pipeline, entry->target, record->time_ns, origin);
        g_mutex_lock(&pipeline->lock);
    } while (bytes != regions->bytes);
    store_sample(pipeline, record, origin, stack);
    handling_note_sample(pipeline, entry, record->time_ns);
    if (entry->state.has_jvm)
        note_obstacles(pipeline, record, origin);
}

void handling_notice(Pipeline *pipeline, struct record *head) {
    static const char *const NAMES[] = {[RECORD_START] = "start", [RECORD_EXEC] = "exec", [RECORD_EXIT] = "exit"};
    Entry *entry = find_entry(pipeline, (pid_t)head->pid);
    Places *places = census_places(pipeline->census);

    settle_owner(entry ? entry : &(Entry){.owner = NO_OWNER}, head);
    if (head->type == RECORD_EXIT || head->type == RECORD_GONE)
        handling_forget(pipeline, (pid_t)head->pid);
    if (head->type == RECORD_GONE)
        return;
    g_mutex_unlock(&pipeline->lock);
    if (head->type == RECORD_EXEC || head->type == RECORD_QUESTION)
        places_doubt(places);
    g_autoptr(Labels) labels = places_find(places, head->cgroups);
    if (census_judge(pipeline->census, head->cgroups, labels) && head->type != RECORD_QUESTION) {
        head->tid = head->pid;
        g_autoptr(Origin) origin = origin_new(head, labels, NULL);

        timeline_add(pipeline->timeline, KIND_PROCESS, NAMES[head->type], (Sample){head->time_ns, head->weight, 1},
                     origin);
    }
    g_mutex_lock(&pipeline->lock);
}

/* Tells the recordings that are about a process of its new code. Returns whether one of them runs it as its command. */
static bool tell_recordings(const Pipeline *pipeline, const Event *event, const Entry *entry) {
    struct lineage lineage =
        pipeline->recordings->len ? capture_lineage(pipeline->capture, event->pid) : (struct lineage){0};
    bool is_command = false;

    for (guint i = 0; i < pipeline->recordings->len; i++) {
        Recording *recording = pipeline->recordings->pdata[i];

        if (!recording_covers(recording, event->pid, lineage.commands))
            continue;
        is_command |= recording->command && entry && viewer_owns(&recording->selector.viewer, entry->owner);
        if (recording->probes_native)
            recording_note_change(recording, (Change){event->pid, event->time_ns});
    }
    return is_command;
}

void handling_event(Pipeline *pipeline, const Event *event) {
    if (event->type == EVENT_GONE) {
        handling_forget(pipeline, event->pid);
        return;
    }
    Entry *entry =
        event->type == EVENT_MAP ? find_entry(pipeline, event->pid) : renew(pipeline, event->pid, event->time_ns);
    const Entry *parent = event->type == EVENT_FORK ? find_entry(pipeline, event->parent) : NULL;
    bool is_command = (event->type == EVENT_FORK || event->inode) && tell_recordings(pipeline, event, entry);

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
