/*
 * One thread of a target at one moment: its state, the lock that it waits for, and its stack. What soon changes is read
 * at once, and the stack is unwound in a second step.
 */
#pragma once

#include "lock_wait.h"
#include "snapshot.h"
#include "target.h"
#include "thread_state.h"

typedef struct {
    Target *target;
    const Roster *roster;
    Lookout *lookout;
    uint64_t lost_ns; /* events may have been lost up to here */
} Scene;

typedef struct {
    Snapshot snapshot;
    ThreadState state;
    LockWait lock;
} Sighting;

/* Call it before the first sighting. */
void scene_prepare(const Scene *scene);

/* For the caller to free. `record` is one of that thread. */
char *scene_thread_name(const Scene *scene, const struct roll_entry *thread, const struct record *record);

/* Fails as snapshot_take does. With `only_locks`, it turns down a thread that cannot be waiting for one. */
int sighting_take(Sighting *sighting, const Scene *scene, const struct roll_entry *thread, bool only_locks);
void sighting_clear(Sighting *sighting);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sighting, sighting_clear)

/* Reads the lock again. */
bool sighting_has_same_holder(const Sighting *sighting, const Scene *scene, const struct roll_entry *thread);

/* The stack may yet show that the thread waits for a lock. Its frames live until the target's next sample. */
void sighting_unwind(Sighting *sighting, const Scene *scene, Stack *stack);

/* Its state and the last few calls by which it left the program's own code, for the caller to free. */
char *sighting_describe(const Sighting *sighting, const Stack *stack);
