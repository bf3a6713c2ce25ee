#include "patrol.h"

#include "lock_labels.h"
#include "pipeline_parts.h"

#define STANDING_PERIOD_NS NS_PER_SECOND
#define MAX_ROUND_NS (60 * NS_PER_SECOND) /* a longer one is a daemon that was stopped, or a suspended machine */

enum {
    REST_AFTER_ROUND = 5 /* times what it took, so that a patrol takes a fifth of a CPU at most */
};

typedef enum {
    STORE_OF_WALL,
    STORE_OF_LOCKS,
    N_STORES,
} StoreId;

typedef struct {
    uint64_t mark; /* at which its samples only need prolonging, or 0 */
    uint64_t round;
    Held *held[N_STORES];
} Watched;

struct Patrol {
    Pipeline *pipeline;
    const Recording *recording;
    Store *stores[N_STORES]; /* NULL for one that is not wanted */
    GHashTable *threads;     /* of Watched, by number. NULL once it has ended. */
    uint64_t period_ns;
    uint64_t round;
    uint64_t last_ns;
    uint64_t next_ns;
    uint64_t spent_ns; /* on the last round */
};

struct Beat {
    Patrol *patrol;
    Roster *roster;
    GArray *indexes; /* of the threads to look at */
    Sample sample;
};

static void plan_round(Patrol *patrol, uint64_t now_ns) {
    patrol->last_ns = now_ns;
    patrol->next_ns = now_ns + (uint64_t)((double)patrol->period_ns * g_random_double_range(0.5, 1.5));
}

Patrol *patrol_new(Pipeline *pipeline, const Recording *recording) {
    Patrol *patrol = g_rc_box_new(Patrol);

    *patrol = (Patrol){pipeline, recording, .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (recording) {
        patrol->stores[recording->kind->id == KIND_WALL ? STORE_OF_WALL : STORE_OF_LOCKS] = recording->store;
        patrol->period_ns = NS_PER_SECOND / recording->frequency_hz;
    } else {
        patrol->stores[STORE_OF_WALL] = pipeline->recent[KIND_WALL];
        patrol->stores[STORE_OF_LOCKS] = pipeline->recent[KIND_LOCK];
        patrol->period_ns = STANDING_PERIOD_NS;
    }
    plan_round(patrol, recording ? recording->since_ns : clock_now_ns() / NS_PER_MS * NS_PER_MS);
    return patrol;
}

static gboolean settle_if_gone(void *tid, void *data, void *context) {
    const Patrol *patrol = context;
    Watched *watched = data;

    if (watched->round == patrol->round)
        return FALSE;
    for (StoreId id = 0; id < N_STORES; id++)
        store_settle(patrol->stores[id], &watched->held[id]);
    return TRUE;
}

void patrol_end(Patrol *patrol) {
    if (!patrol)
        return;
    patrol->round++;
    g_hash_table_foreach_remove(patrol->threads, settle_if_gone, patrol);
    g_clear_pointer(&patrol->threads, g_hash_table_unref);
    g_rc_box_release(patrol);
}

static uint64_t rested_ns(const Patrol *patrol) {
    return patrol->last_ns + REST_AFTER_ROUND * patrol->spent_ns;
}

uint64_t patrol_due_ns(const Patrol *patrol) {
    return MAX(patrol->next_ns, rested_ns(patrol));
}

static bool wants(const Patrol *patrol, const struct record *record, const Origin *origin) {
    const Recording *recording = patrol->recording;

    if (!census_admits(patrol->pipeline->census, origin->labels))
        return false;
    return recording ? recording_covers(recording, origin->pid, record->commands) &&
                           selector_matches(&recording->selector, origin)
                     : rules_admit(&patrol->pipeline->wall_rules, origin->labels);
}

/* Finding labels can take long, so a process whose labels are not known yet is left to its job. */
static bool may_want(const Patrol *patrol, const Roster *roster) {
    g_autoptr(Labels) labels = places_recall(census_places(patrol->pipeline->census), roster->head.cgroups);
    g_autoptr(Origin) origin = origin_new(&roster->head, labels, NULL);

    if (patrol->recording)
        origin->tid = patrol->recording->selector.tid;
    return !labels || wants(patrol, &roster->head, origin);
}

/* Returns whether the thread must be looked at. */
static bool note_thread(Patrol *patrol, const struct roll_entry *thread, Sample sample) {
    Watched *watched = g_hash_table_lookup(patrol->threads, GUINT_TO_POINTER(thread->tid));
    Store *wall = patrol->stores[STORE_OF_WALL];

    if (!watched)
        g_hash_table_insert(patrol->threads, GUINT_TO_POINTER(thread->tid), watched = g_new0(Watched, 1));
    watched->round = patrol->round;
    if (thread->mark && thread->mark == watched->mark &&
        (!wall || store_prolong(wall, watched->held[STORE_OF_WALL], sample)))
        return false;
    watched->mark = 0;
    return true;
}

static void note_process(Patrol *patrol, Roster *roster, Sample sample) {
    g_autoptr(GArray) indexes = g_array_new(FALSE, FALSE, sizeof(guint));
    pid_t only_tid = patrol->recording ? patrol->recording->selector.tid : 0;

    for (guint i = 0; i < roster->entries->len; i++) {
        const struct roll_entry *thread = &g_array_index(roster->entries, struct roll_entry, i);
        if ((!only_tid || thread->tid == (uint32_t)only_tid) && note_thread(patrol, thread, sample))
            g_array_append_val(indexes, i);
    }
    if (!indexes->len)
        return;
    Beat beat = {g_rc_box_acquire(patrol), roster_ref(roster), g_steal_pointer(&indexes), sample};
    intake_add_beat(patrol->pipeline, (pid_t)roster->head.pid, g_memdup2(&beat, sizeof beat),
                    sizeof *roster + roster->entries->len * (sizeof(struct roll_entry) + sizeof(guint)));
}

static void make_round(Patrol *patrol, uint64_t now_ns) {
    const Selector *selector = patrol->recording ? &patrol->recording->selector : &(Selector){0};
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GPtrArray) rosters =
        lookout_call_roll(capture_lookout(patrol->pipeline->capture), selector->pids, selector->n_pids);
    Sample sample = {now_ns, MIN(now_ns - patrol->last_ns, MAX_ROUND_NS), 1};

    patrol->round++;
    for (guint i = 0; i < rosters->len; i++)
        if (may_want(patrol, rosters->pdata[i]))
            note_process(patrol, rosters->pdata[i], sample);
    g_hash_table_foreach_remove(patrol->threads, settle_if_gone, patrol);
    plan_round(patrol, now_ns);
    patrol->spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
}

void patrol_tend(Patrol *patrol, bool is_urgent) {
    uint64_t now_ns = clock_now_ns();

    /* What is kept has times in whole milliseconds, and a query's window ends with the present one. */
    if (now_ns >= (is_urgent ? rested_ns(patrol) : patrol_due_ns(patrol)) && now_ns > patrol->last_ns)
        make_round(patrol, patrol->recording ? now_ns : (now_ns / NS_PER_MS + 1) * NS_PER_MS);
}

void patrol_finish(Patrol *patrol) {
    make_round(patrol, patrol->recording->until_ns);
    patrol->next_ns = UINT64_MAX;
}

/* The stack gets its labels. */
static void store(const Beat *beat, Watched *watched, const Sighting *sighting, Origin *origin,
                  const LockLabels *labels, Frame *state, Stack *stack) {
    Store *const *stores = beat->patrol->stores;

    if (stores[STORE_OF_WALL]) {
        stack_replace_leaves(stack, 0, state);
        store_hold(stores[STORE_OF_WALL], &watched->held[STORE_OF_WALL], beat->sample, origin, stack);
        stack_replace_leaves(stack, stack->frames[0] == state, NULL);
    }
    if (stores[STORE_OF_LOCKS] && sighting->state == STATE_LOCK) {
        lock_labels_push(labels, stack);
        store_hold(stores[STORE_OF_LOCKS], &watched->held[STORE_OF_LOCKS], beat->sample, origin, stack);
        return; /* with no mark, since the lock may pass from hand to hand while it sleeps */
    }
    store_settle(stores[STORE_OF_LOCKS], &watched->held[STORE_OF_LOCKS]);
    watched->mark = sighting->snapshot.may_be_torn ? 0 : sighting->snapshot.glance.look.mark;
}

static void visit(const Beat *beat, Holders *holders, const struct roll_entry *thread, Stack *stack) {
    Patrol *patrol = beat->patrol;
    const Scene *scene = holders->scene;
    g_auto(Sighting) sighting;
    const struct record *record = &sighting.snapshot.glance.record;
    Origin *origin = NULL;
    Frame *state = NULL;
    LockLabels labels = {0};

    g_mutex_unlock(&patrol->pipeline->lock);
    int r = sighting_take(&sighting, scene, thread, !patrol->stores[STORE_OF_WALL]);
    if (r >= 0) {
        /* Before the stack, whose frames a look at the holder would outdate. */
        if (patrol->stores[STORE_OF_LOCKS])
            holders_look(holders, thread, &sighting, stack);
        sighting_unwind(&sighting, scene, stack);
        if (patrol->stores[STORE_OF_LOCKS] && sighting.state == STATE_LOCK)
            labels = lock_labels_make(holders, thread, &sighting, stack);
        g_autoptr(Labels) place = places_find(census_places(patrol->pipeline->census), record->cgroups);
        origin = target_origin(scene->target, record, place);
        state = stack_hold(stack, target_label(scene->target, "state", STATE_NAMES[sighting.state], 0));
    }
    g_mutex_lock(&patrol->pipeline->lock);
    Watched *watched = patrol->threads ? g_hash_table_lookup(patrol->threads, GUINT_TO_POINTER(thread->tid)) : NULL;
    if (watched && origin && wants(patrol, record, origin)) {
        store(beat, watched, &sighting, origin, &labels, state, stack);
    } else if (watched) {
        for (StoreId id = 0; id < N_STORES; id++)
            store_settle(patrol->stores[id], &watched->held[id]);
        watched->mark = r == -ENODATA ? sighting.snapshot.glance.look.mark : 0;
    }
}

void beat_walk(const Beat *beat, Stack *stack) {
    Patrol *patrol = beat->patrol;
    Pipeline *pipeline = patrol->pipeline;
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    const Roster *roster = beat->roster;

    g_mutex_unlock(&pipeline->lock);
    g_autoptr(Labels) labels = places_find(census_places(pipeline->census), roster->head.cgroups);
    census_judge(pipeline->census, roster->head.cgroups, labels);
    g_mutex_lock(&pipeline->lock);
    if (!patrol->threads || !may_want(patrol, roster))
        return;
    Entry *entry = handling_find_entry(pipeline, &roster->head);
    Scene scene = {entry->target, roster, capture_lookout(pipeline->capture), pipeline->lost_ns};
    g_auto(Holders) holders = holders_make(&scene);
    g_mutex_unlock(&pipeline->lock);
    scene_prepare(&scene);
    g_mutex_lock(&pipeline->lock);
    for (guint i = 0; i < beat->indexes->len && patrol->threads; i++)
        visit(beat, &holders,
              &g_array_index(roster->entries, struct roll_entry, g_array_index(beat->indexes, guint, i)), stack);
    handling_note_sample(pipeline, entry, beat->sample.time_ns);
    patrol->spent_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
}

void beat_free(Beat *beat) {
    g_rc_box_release(beat->patrol);
    roster_unref(beat->roster);
    g_array_unref(beat->indexes);
    g_free(beat);
}
