#include "sighting.h"

#include "hotspot.h"
#include "native_lock.h"
#include "tier.h"

enum {
    MAX_WHOLE_STACKS = 3 << 11,
    DESCRIBED_CALLS = 3,
    MAX_DESCRIBED_FRAMES = 64,
};

void scene_prepare(const Scene *scene) {
    target_meet(scene->target, &scene->roster->head, scene->lost_ns);
}

char *scene_thread_name(const Scene *scene, const struct roll_entry *thread, const struct record *record) {
    JavaLocks *java = target_java_locks(scene->target);
    char *name = java ? java_locks_thread_name(java, thread->inner_tid) : NULL;

    return name ? name : g_strndup(record->thread, sizeof record->thread);
}

static void read_lock(const Glance *glance, const Scene *scene, const struct roll_entry *thread, LockWait *lock) {
    if (!native_lock_is_possible(glance))
        return;
    native_lock_read(glance, scene->target->process, scene->roster, lock);
    JavaLocks *java = lock->class ? NULL : target_java_locks(scene->target);
    if (java)
        java_locks_read(java, thread->inner_tid, native_lock_is_endless(glance), lock);
}

int sighting_take(Sighting *sighting, const Scene *scene, const struct roll_entry *thread, bool only_locks) {
    const Glance *glance = &sighting->snapshot.glance;
    Target *target = scene->target;

    sighting->lock = (LockWait){0};
    int r = snapshot_take(&sighting->snapshot, scene->lookout, target->process, (pid_t)thread->tid,
                          only_locks ? native_lock_is_possible : NULL);
    if (r < 0)
        return r;
    read_lock(glance, scene, thread, &sighting->lock);
    /* If it has woken, it may have got the lock by now. */
    if (sighting->snapshot.may_be_torn && sighting->lock.inner_holder == thread->inner_tid)
        sighting->lock.inner_holder = 0;
    sighting->state = sighting->lock.class ? STATE_LOCK : thread_state_of(glance, target->process, &target->epolls);
    return 0;
}

bool sighting_has_same_holder(const Sighting *sighting, const Scene *scene, const struct roll_entry *thread) {
    LockWait now = {0};

    read_lock(&sighting->snapshot.glance, scene, thread, &now);
    bool is_same = now.inner_holder == sighting->lock.inner_holder;
    lock_wait_clear(&now);
    return is_same;
}

void sighting_clear(Sighting *sighting) {
    snapshot_clear(&sighting->snapshot);
    lock_wait_clear(&sighting->lock);
}

static uint32_t count_kernel_frames(const Stack *stack) {
    uint32_t count = 0;

    while (count < stack->n_frames && tier_of_module(stack->frames[count]->module->path) == TIER_KERNEL)
        count++;
    return count;
}

/* Without the kernel's names, none of its frames can be told from the interrupt's. */
static void drop_interrupt(Stack *stack) {
    uint32_t n_kernel_frames = count_kernel_frames(stack), n_dropped = 0;

    while (n_dropped < n_kernel_frames &&
           !g_str_has_prefix(stack->frames[n_dropped++]->lines[0].function->name, REMOTE_CALL_ENTRY))
        continue;
    if (n_dropped < stack->n_frames)
        stack_replace_leaves(stack, n_dropped, NULL);
}

/* A copy that the thread may have run through is trusted only if that very stack has also been seen at rest. */
static void check_for_tear(const Sighting *sighting, Target *target, Stack *stack) {
    uint32_t leaf = count_kernel_frames(stack);
    uint64_t hash = sighting->snapshot.glance.record.registers[R_SP];

    for (uint32_t i = leaf; i < stack->n_frames; i++)
        hash = table_mix(hash, (uintptr_t)stack->frames[i]);
    if (!sighting->snapshot.may_be_torn) {
        if (target->whole_stacks.n_entries >= MAX_WHOLE_STACKS)
            table_clear(&target->whole_stacks, NULL);
        table_add(&target->whole_stacks, hash);
    } else if (!table_find(&target->whole_stacks, hash)) {
        stack->n_frames = MIN(stack->n_frames, leaf + 1);
        unwinder_give_up(target->toolkit->unwinder, STEP_WOKE, stack);
    }
}

void sighting_unwind(Sighting *sighting, const Scene *scene, Stack *stack) {
    const Snapshot *snapshot = &sighting->snapshot;

    target_sample(scene->target, &snapshot->glance.record, snapshot->bytes, scene->lost_ns, stack);
    if (snapshot->is_interrupted)
        drop_interrupt(stack);
    else
        check_for_tear(sighting, scene->target, stack);
    if (sighting->lock.class || !native_lock_is_possible(&snapshot->glance))
        return;
    native_lock_name(&snapshot->glance, scene->target->process, scene->roster, stack, &sighting->lock);
    if (!sighting->lock.class && java_locks_is_on_stack(stack))
        sighting->lock.class = g_strdup("[unknown]");
    if (sighting->lock.class)
        sighting->state = STATE_LOCK;
}

char *sighting_describe(const Sighting *sighting, const Stack *stack) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    GString *text = g_string_new(STATE_NAMES[sighting->state]);
    uint32_t leaf = count_kernel_frames(stack);
    guint first_own = G_MAXUINT;

    for (uint32_t i = leaf; i < MIN(stack->n_frames, leaf + MAX_DESCRIBED_FRAMES); i++) {
        for (uint32_t line = 0; line < stack->frames[i]->n_lines; line++) {
            const Function *function = stack->frames[i]->lines[line].function;
            if (first_own == G_MAXUINT && !tier_is_library(stack->frames[i]->module->path, function->name))
                first_own = names->len;
            g_ptr_array_add(names, (char *)function->name);
        }
    }
    guint first = first_own == G_MAXUINT || !first_own ? 0 : first_own - 1;
    for (guint i = first; i < MIN(names->len, first + DESCRIBED_CALLS); i++)
        g_string_append_printf(text, "%s%s", i == first ? " in " : " < ", (char *)names->pdata[i]);
    return g_string_free(text, FALSE);
}
