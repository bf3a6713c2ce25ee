/* A hash of a text, which can be chained by its seed.
 * Mix a number before it is a seed: like seeds and like short texts can cancel out. */
#pragma once

#define XXH_INLINE_ALL
#include <string.h>
#include <xxhash.h>

static inline uint64_t text_hash(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}
