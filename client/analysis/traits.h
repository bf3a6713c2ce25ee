/* What a sample's stack and thread say that it was spent on. */
#pragma once

#include "profile.h"

enum {
    TRAIT_COLLECTOR = 1 << 0,
    TRAIT_COMPILER = 1 << 1,
    TRAIT_EXCEPTION = 1 << 2,
    /* Of its leaf. */
    TRAIT_INTERPRETED = 1 << 3,
    TRAIT_KERNEL = 1 << 4,
    TRAIT_UNNAMED = 1 << 5,
};

typedef struct {
    unsigned bits;
    const char *blamed; /* the program's own innermost function, or the library's that this has called */
    const char *own;    /* the former, or NULL */
    const char *module; /* of its leaf */
} Verdict;

typedef struct Traits Traits;

Traits *traits_new(const Profile *profile);
void traits_free(Traits *traits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Traits, traits_free)

/* It borrows from the traits. */
Verdict traits_of(Traits *traits, const Pprof__Sample *sample);
