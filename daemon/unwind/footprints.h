/*
 * Which parts of a thread's stack its last walk read. A copied stack is in no cache, and each frame says where the next
 * one is, so a walk would wait for memory at every step. Most frames lie where they lay before, and are fetched at
 * once. These are only hints: threads may share them, and any thread may call.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "record.h"

enum {
    CACHE_LINE_BYTES = 64,
    FOOTPRINT_WORDS = 16, /* with a bit for each line, from the top of the stack down */
    N_TRACKS = 256,
};

typedef struct {
    _Atomic uint64_t by_thread[N_TRACKS][FOOTPRINT_WORDS];
} Tracks;

typedef struct {
    _Atomic uint64_t *track;
    uint64_t top;
    uint64_t lines[FOOTPRINT_WORDS];
} Footprints;

/* `bytes` are those of the main region. */
Footprints footprints_begin(Tracks *tracks, const struct record *record, const uint8_t *bytes);
void footprints_end(const Footprints *footprints);

/* A frame ends at `sp`, with its return address. */
static inline void footprints_note(Footprints *footprints, uint64_t sp) {
    uint64_t line = (footprints->top - sp) / CACHE_LINE_BYTES;

    footprints->lines[line / 64 % FOOTPRINT_WORDS] |= 1ULL << line % 64;
}
