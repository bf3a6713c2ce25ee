#include "palette.h"

/* Paul Tol's light scheme, which is made for cells with dark labels, and for the colour-blind too. */
const Paint PALETTE[] = {
    [TIER_INTERPRETED] = {"Java, interpreted", "#eedd88"},
    [TIER_C1] = {"Java, C1", "#bbcc33"},
    [TIER_C2] = {"Java, C2", "#44bb99"},
    [KIND_OF_INLINED] = {"Inlined", "#99ddff"},
    [TIER_STUB] = {"JVM", "#ffaabb"},
    [TIER_JVM] = {"JVM", "#ffaabb"},
    [TIER_JIT] = {"JIT", "#aaaa00"},
    [TIER_NATIVE] = {"Native", "#77aadd"},
    [TIER_KERNEL] = {"Kernel", "#ee8866"},
    [TIER_UNKNOWN] = {"Unknown", "#dddddd"},
};
