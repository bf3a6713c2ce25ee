#include "lock_labels.h"

typedef struct {
    uint32_t tid; /* 0 if it has ended */
    char *name;
    char *doing;
} Holder;

Holders holders_make(const Scene *scene) {
    return (Holders){scene, TABLE_OF(Holder)};
}

static void clear_holder(void *holder) {
    g_free(((Holder *)holder)->name);
    g_free(((Holder *)holder)->doing);
}

void holders_clear(Holders *holders) {
    table_clear(&holders->by_number, clear_holder);
}

void holders_look(Holders *holders, const struct roll_entry *waiter, const Sighting *wait, Stack *stack) {
    const LockWait *lock = &wait->lock;
    const Scene *scene = holders->scene;
    const struct roll_entry *thread = lock->inner_holder ? roster_find_inner(scene->roster, lock->inner_holder) : NULL;

    if (!thread || table_find(&holders->by_number, thread->inner_tid))
        return;
    Holder *holder = table_add(&holders->by_number, thread->inner_tid);
    g_auto(Sighting) sighting;
    if (sighting_take(&sighting, scene, thread, false) < 0)
        return;
    bool has_let_go = !sighting_has_same_holder(wait, scene, waiter);
    if (!has_let_go)
        sighting_unwind(&sighting, scene, stack);
    *holder =
        (Holder){thread->tid, scene_thread_name(scene, thread, &sighting.snapshot.glance.record),
                 has_let_go ? g_strdup("[unknown: it let go while it was read]") : sighting_describe(&sighting, stack)};
}

LockLabels lock_labels_make(const Holders *holders, const struct roll_entry *thread, const Sighting *sighting,
                            Stack *stack) {
    const Holder *holder = table_find(&holders->by_number, sighting->lock.inner_holder);
    const char *name = sighting->lock.holder_name ? sighting->lock.holder_name : holder ? holder->name : NULL;
    g_autofree char *waiter = scene_thread_name(holders->scene, thread, &sighting->snapshot.glance.record);
    Target *target = holders->scene->target;
    LockLabels labels = {{
        target_label(target, "waiter", waiter, 0),
        target_label(target, "class", sighting->lock.class, 0),
        target_label(target, "holder", name ? name : "[unknown]", 0),
        holder && holder->tid ? target_label(target, "holder_tid", "", holder->tid) : NULL,
        holder && holder->tid ? target_label(target, "holder_doing", holder->doing, 0) : NULL,
    }};

    for (size_t i = 0; i < G_N_ELEMENTS(labels.frames); i++)
        stack_hold(stack, labels.frames[i]);
    return labels;
}

void lock_labels_push(const LockLabels *labels, Stack *stack) {
    for (size_t i = 0; i < G_N_ELEMENTS(labels->frames); i++)
        stack_replace_leaves(stack, 0, labels->frames[i]);
}
