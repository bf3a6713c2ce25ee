/*
 * The threads that drain the rings and work through what they held, so that one stuck target stalls nobody else.
 *
 * There is one worker as a rule: it waits, drains, and does the jobs in order. Reading a target's files or memory can
 * block, so when a job has kept every worker from the rings for a few milliseconds, a watchdog starts another. Jobs
 * with the key of a job that is being done wait behind it, in a lane of their own. Spare workers end when idle.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "counters.h"

typedef struct Crew Crew;

/* The start of the owner's own structure. */
typedef struct {
    GList link;
    uint64_t serial;
    uint64_t laned_ns; /* when it was put in a lane, or 0 */
    uint32_t key;
    uint32_t size_bytes;
} Job;

typedef struct {
    void *context;
    int fd; /* readable when a drain should not wait */

    /* These are called with the lock held. */
    void (*drain)(void *context);                        /* adds jobs */
    uint64_t (*patience_ns)(void *context);              /* the longest time until the next drain */
    void (*run)(void *context, Job *job, void *scratch); /* may let go of the lock meanwhile */
    void (*free_job)(void *context, Job *job);

    void *(*new_scratch)(void); /* each worker has its own */
    GDestroyNotify free_scratch;
} CrewOwner;

Crew *crew_new(CrewOwner owner, GMutex *lock, Counters *counters);

/* False if a worker is stuck, and still uses the owner. It is the only one to be called without the lock. */
bool crew_free(Crew *crew);

void crew_add(Crew *crew, Job *job);

/* Whether too much is waiting, in all or for this key. */
bool crew_is_full(const Crew *crew, uint32_t key);

bool crew_is_busy_with(const Crew *crew, uint32_t key);
bool crew_is_stuck_with(const Crew *crew, uint32_t key);

/* Has it drain, and ask for its patience again. */
void crew_wake(Crew *crew);

/* Drains, and waits until all jobs so far are done. Returns the key of a stuck job that it gave up on, or 0. */
uint32_t crew_flush(Crew *crew);
