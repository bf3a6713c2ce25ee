#include "footprints.h"

#include <glib.h>

enum {
    LEAF_BYTES = 2048 /* which differ most from one sample to the next */
};

Footprints footprints_begin(Tracks *tracks, const struct record *record, const uint8_t *bytes) {
    const struct stack_region *region = &record->regions[REGION_MAIN];
    _Atomic uint64_t *track = tracks->by_thread[record->tid % N_TRACKS];

    for (size_t offset = 0; offset < MIN(region->size_bytes, LEAF_BYTES); offset += CACHE_LINE_BYTES)
        __builtin_prefetch(bytes + offset);
    for (size_t word = FOOTPRINT_WORDS; word-- > 0;) {
        for (uint64_t bits = atomic_load_explicit(&track[word], memory_order_relaxed); bits; bits &= bits - 1) {
            size_t depth_bytes = (64 * word + __builtin_ctzll(bits) + 1) * CACHE_LINE_BYTES;

            /* The copy is not aligned as the stack is, so a line of the one lies in two of the other. */
            if (depth_bytes + LEAF_BYTES > region->size_bytes)
                break;
            __builtin_prefetch(bytes + region->size_bytes - depth_bytes);
            __builtin_prefetch(bytes + region->size_bytes - depth_bytes + CACHE_LINE_BYTES - 1);
        }
    }
    return (Footprints){track, region->start + region->size_bytes};
}

void footprints_end(const Footprints *footprints) {
    for (size_t word = 0; word < FOOTPRINT_WORDS; word++)
        atomic_store_explicit(&footprints->track[word], footprints->lines[word], memory_order_relaxed);
}
