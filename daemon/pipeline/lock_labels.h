/* The labels of a wait for a lock: who waits, for what, who holds it, and what that thread is doing meanwhile. */
#pragma once

#include "sighting.h"

/* The holders of one process in one round. Many waiters share a look at each. */
typedef struct {
    const Scene *scene;
    Table by_number;
} Holders;

Holders holders_make(const Scene *scene);
void holders_clear(Holders *holders);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Holders, holders_clear)

/* Looks at a lock's holder, if it has one. It uses the stack. */
void holders_look(Holders *holders, const struct roll_entry *waiter, const Sighting *wait, Stack *stack);

typedef struct {
    Frame *frames[5]; /* NULL for one that is unknown */
} LockLabels;

/* The stack holds them until it is reset. */
LockLabels lock_labels_make(const Holders *holders, const struct roll_entry *thread, const Sighting *sighting,
                            Stack *stack);
void lock_labels_push(const LockLabels *labels, Stack *stack);
