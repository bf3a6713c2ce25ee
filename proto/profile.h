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
    Arena arena;     /* holds the message */
    size_t n_sieved; /* samples after the message's last, which a report leaves out but counts in its whole */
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

/* 0 and "" if it has none. */
int64_t profile_label_number(const Profile *profile, const Pprof__Sample *sample, const char *key);
const char *profile_label_text(const Profile *profile, const Pprof__Sample *sample, const char *key);

/* The path of a location's file, or "", and its offset in that. */
const char *profile_module(const Profile *profile, const Pprof__Location *location);
uint64_t profile_offset(const Profile *profile, const Pprof__Location *location);

/* The whole of one type of values. */
int64_t profile_sum(const Profile *profile, int value_index);

/* The index of the values of this type, or -1. */
int profile_find_type(const Profile *profile, const char *type);

/* The index of the values that a report shows unless it is told otherwise. */
int profile_default_type(const Profile *profile);

/* What stands for the build id of a file that has none, from its descriptor_stamp. */
static inline char *profile_stamp_id(uint64_t stamp) {
    return g_strdup_printf("stamp%016" G_GINT64_MODIFIER "x", stamp);
}

/* How the build id of a JVM's compilation begins. */
#define COMPILE_ID "compilation "

/* How a comment begins that gives what a sample weighs, in a profile that has no count of them. */
#define USUAL_WEIGHT "a sample weighs about "
