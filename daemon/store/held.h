/* A wait that may go on, as one sample that grows. It stands for the time up to its own, as far back as it weighs. */
#pragma once

#include "clock.h"
#include "segment.h"

/* A longer wait takes several samples, so that a query need look no further than this for one that reaches back. */
#define MAX_HELD_NS (600 * NS_PER_SECOND)

typedef struct {
    GList link;
    Sample sample;
    Origin *origin;
    uint32_t n_frames;
    Frame *frames[];
} Held;

Held *held_new(Sample sample, Origin *origin, const Stack *stack);
void held_free(Held *held);

bool held_is_same(const Held *held, const Origin *origin, const Stack *stack);

/* False if it would grow too long. */
bool held_prolong(Held *held, Sample sample);

/* The frames are borrowed. */
void held_copy_stack(const Held *held, Stack *stack);
