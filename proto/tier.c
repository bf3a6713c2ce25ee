#include "tier.h"

#include <glib.h>

const TierNames TIERS[N_TIERS] = {
    [TIER_INTERPRETED] = {"interpreted", "[interpreted]"},
    [TIER_C1] = {"C1", "[C1]"},
    [TIER_C2] = {"C2", "[C2]"},
    [TIER_STUB] = {"stub", "[stub]"},
    [TIER_JVM] = {"JVM", "libjvm.so"},
    [TIER_JIT] = {"JIT", "[jit]"},
    [TIER_KERNEL] = {"kernel", "[kernel"},
    [TIER_UNKNOWN] = {"unknown", "[unknown]"},
    [TIER_NATIVE] = {"native", ""},
};

Tier tier_of_module(const char *path) {
    Tier tier = 0;

    while (!g_str_has_prefix(basename(path), TIERS[tier].module))
        tier++;
    return tier;
}
