/*
 * From a sample to its frames.
 *
 * Each frame is walked by the best that is known of it: its runtime, its file's unwind table, a rule deduced from its
 * instructions, or the frame pointer. The last two are guesses, so what they yield must be a place that a call returns
 * to. A walk that fails ends in a frame that says why.
 */
#pragma once

#include "runtime.h"

typedef struct Unwinder Unwinder;

Unwinder *unwinder_new(void);
void unwinder_free(Unwinder *unwinder);

/* Pushes the user frames. `bytes` are those of the record's regions. Any thread may call. */
void unwinder_walk(const Unwinder *unwinder, const struct record *record, const uint8_t *bytes, Process *process,
                   const Runtimes *runtimes, Stack *stack);

/* Ends a stack with the root frame of a failure. */
void unwinder_give_up(const Unwinder *unwinder, Step failure, Stack *stack);
