/*
 * What is kept for long is rounded, since the last digits of times and weights are noise that would fill the disk. It
 * is done as a sample is stored, so that memory and disk give the same answers.
 */
#pragma once

#include "clock.h"
#include "segment.h"

enum {
    KEPT_BITS = 7,                    /* so that a step is 1.6% at most */
    COUNT_REST_BITS = 24 - KEPT_BITS, /* of a float */
};

#define TIME_STEP_NS NS_PER_MS

/* The low bits of a weight that rounding clears. */
static inline unsigned rounding_rest_bits(uint64_t weight) {
    return weight >> KEPT_BITS ? 64 - KEPT_BITS - __builtin_clzll(weight) : 0;
}

typedef union {
    float number;
    uint32_t bits;
} CountBits;

/* Up or down by chance, so that sums stay right. `chance` is uniform. */
static inline void rounding_apply(Sample *sample, uint32_t chance) {
    unsigned n_bits = rounding_rest_bits(sample->weight);
    uint64_t rest_mask = (1ULL << n_bits) - 1;
    CountBits count = {sample->count};

    sample->weight = (sample->weight + ((uint64_t)chance << 32 >> 1 >> (63 - n_bits))) & ~rest_mask;
    count.bits = (count.bits + (chance >> (32 - COUNT_REST_BITS))) >> COUNT_REST_BITS << COUNT_REST_BITS;
    sample->count = count.number;
}
