/* Where in a function's first instructions a probe costs least. */
#pragma once

#include "cursor.h"

typedef struct {
    size_t distance_bytes; /* from the start. The arguments and the stack pointer are still as they were. */
    bool is_stepped;       /* the kernel cannot emulate the instruction, and single-stepping it takes far longer */
} EntryPoint;

EntryPoint entry_point_choose(Cursor code);

/* Two functions that do nothing, for timing probes. The first is emulated, and the second stepped. */
enum {
    IDLE_FUNCTION_BYTES = 16
};
extern const uint8_t IDLE_FUNCTIONS[2][IDLE_FUNCTION_BYTES];
