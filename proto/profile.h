/*
 * A profile in memory: a pprof message in which every reference is valid, every string is UTF-8, and the mappings,
 * locations and functions are numbered from 1 in order. So an id minus one is an index, and nothing needs a check.
 */
#pragma once

#include <stdbool.h>

#include "arena.h"
#include "pprof.pb-c.h"

typedef struct {
    Pprof__Profile *message;
    Arena arena; /* holds the message */
} Profile;

void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* Reads pprof that is not compressed. On failure `*ret_fault` says what is wrong with it. */
int profile_decode(const uint8_t *bytes, size_t size, Profile **ret, const char **ret_fault);
GBytes *profile_encode(const Profile *profile);

static inline const char *profile_text(const Profile *profile, int64_t index) {
    return profile->message->strings[index];
}

/* Adds values, which in a damaged file can be anything. */
static inline int64_t profile_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* The sample's label with this key, or NULL. */
const Pprof__Label *profile_label(const Profile *profile, const Pprof__Sample *sample, const char *key);

/* The index of the values of this type, or -1. */
int profile_find_type(const Profile *profile, const char *type);

/* The index of the values that a report shows unless it is told otherwise. */
int profile_default_type(const Profile *profile);

/* What stands for the build id of a file that has none, from its descriptor_stamp. */
static inline char *profile_stamp_id(uint64_t stamp) {
    return g_strdup_printf("stamp%016" G_GINT64_MODIFIER "x", stamp);
}
