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

bool tier_is_library(const char *module, const char *function) {
    static const char *const MODULES[] = {"libc.so",    "libc-",     "libpthread", "ld-musl",   "libstdc++", "[vdso]",
                                          "libjava.so", "libnio.so", "libnet.so",  "libjli.so", "libgcc_s",  "libm.so"};
    static const char *const PACKAGES[] = {"java.", "jdk.", "sun.", "std::", "[incomplete"};
    Tier tier = tier_of_module(module);
    bool is_known = tier == TIER_KERNEL || tier == TIER_JVM || tier == TIER_STUB;

    for (size_t i = 0; i < G_N_ELEMENTS(MODULES); i++)
        is_known |= g_str_has_prefix(basename(module), MODULES[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(PACKAGES); i++)
        is_known |= g_str_has_prefix(function, PACKAGES[i]);
    return is_known;
}
