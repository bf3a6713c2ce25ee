/* A hash of a text, which can be chained by its seed. */
#pragma once

#define XXH_INLINE_ALL
#include <string.h>
#include <xxhash.h>

static inline uint64_t text_hash(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}
