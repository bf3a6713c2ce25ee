/* What kind of code a frame is. A profile says so by the frame's mapping, so that it holds for a file too. */
#pragma once

#include <stdbool.h>

typedef enum {
    TIER_INTERPRETED,
    TIER_C1,
    TIER_C2,
    TIER_STUB,
    N_JAVA_TIERS,
    TIER_JVM = N_JAVA_TIERS,
    TIER_JIT,
    TIER_KERNEL,
    TIER_UNKNOWN,
    TIER_NATIVE,
    N_TIERS,
} Tier;

typedef struct {
    const char *name;
    const char *module; /* how the name of its mapping's file starts */
} TierNames;

extern const TierNames TIERS[N_TIERS];

Tier tier_of_module(const char *path);

/* Whether a function is the kernel's, a runtime's or a standard library's, and so not the program's own. */
bool tier_is_library(const char *module, const char *function);
