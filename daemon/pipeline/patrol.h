/*
 * Samples of wall time and of waits for locks, for one recording or for the units that the settings name.
 *
 * In each round, at a random time, every thread gets the time since the last. A thread that has not run since then only
 * has its sample prolonged. The others of each process are a job, in which they are looked at. Everything here is
 * guarded by the pipeline's lock.
 */
#pragma once

#include "pipeline.h"

typedef struct Patrol Patrol;
typedef struct Beat Beat;

/* With no recording, it is the standing one, and fills the recent samples. */
Patrol *patrol_new(Pipeline *pipeline, const Recording *recording);

/* Its samples stay in their stores. */
void patrol_end(Patrol *patrol);

uint64_t patrol_due_ns(const Patrol *patrol);

/* Adds the jobs of a round, if one is due. With `is_urgent`, it is due as soon as the last has been paid for. */
void patrol_tend(Patrol *patrol, bool is_urgent);

/* A recording's last round, which is always due. */
void patrol_finish(Patrol *patrol);

/* One process's part of a round. It lets go of the lock meanwhile. */
void beat_walk(const Beat *beat, Stack *stack);
void beat_free(Beat *beat);
