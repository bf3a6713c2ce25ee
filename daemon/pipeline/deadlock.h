/*
 * Cycles of threads that wait for each other's locks.
 *
 * Locks are read one after another, so a cycle may never have been there at any one moment. It counts only if, some
 * time later, each lock has the same holder while none of its threads runs. None of them can then ever go on.
 */
#pragma once

#include "sighting.h"

/*
 * `holders` has the index in the roster of the thread that each waits for without a time limit, or -1. The result is of
 * arrays of such indexes, in which each waits for the next, and the last for the first.
 */
GPtrArray *deadlock_find(const Scene *scene, const int *holders, Stack *stack);

/* Such an index. */
int deadlock_holder_of(const Scene *scene, const Sighting *sighting);
