/*
 * A block is a run of samples with all that they refer to. It grows by pieces, each of which can use what the earlier
 * ones defined. docs/history-format.md has the layout; nothing here may change without a new version of it.
 */
#pragma once

#include "rounding.h"

typedef enum {
    COLUMN_ORIGINS,
    COLUMN_NAMES,
    COLUMN_NAME_TAILS,
    COLUMN_FILES,
    COLUMN_MODULES,
    COLUMN_FRAME_SHAPES,
    COLUMN_FRAME_MODULES,
    COLUMN_FRAME_OFFSETS,
    COLUMN_LINE_FUNCTIONS,
    COLUMN_LINE_NUMBERS,
    COLUMN_CALLERS,
    COLUMN_CHAIN_LENGTHS,
    COLUMN_EDGES,
    COLUMN_EDGE_FRAMES,
    COLUMN_STACKS,
    COLUMN_SAMPLE_ORIGINS,
    COLUMN_TIMES,
    COLUMN_WEIGHTS,
    COLUMN_WEIGHT_RESTS,
    COLUMN_COUNTS,
    COLUMN_COUNT_RESTS,
    N_COLUMNS,
} Column;

enum {
    MAX_BLOCK_ENTRIES = 1 << 22, /* of any one sort */
    MAX_COLUMN_BYTES = 256 << 20,
    MAX_FRAME_LINES = 1024,
    MAX_ORIGIN_LABELS = 64,
    PID_FILTER_BYTES = 128,

    FUNCTION_IS_NAMED = 1,
    FUNCTION_EXTENDS_NAME = 2, /* its system name starts with its name */
};

/* What a function's next frame is coded against. */
typedef struct {
    uint64_t offset;
    uint32_t line;
} FunctionMemory;

/* And an origin's next sample. */
typedef struct {
    uint32_t weight_code;
    uint32_t count_code;
} OriginMemory;

static inline uint64_t zigzag_encode(int64_t number) {
    return (uint64_t)number << 1 ^ (uint64_t)(number >> 63);
}

static inline uint64_t zigzag_decode(uint64_t code) {
    return code >> 1 ^ -(code & 1);
}

/* The part of a weight that rounding keeps, as a small number that rises with it. */
static inline uint32_t weight_encode(uint64_t weight) {
    unsigned n_bits = rounding_rest_bits(weight);

    return (n_bits << (KEPT_BITS - 1)) + (weight >> n_bits);
}

static inline uint64_t weight_decode(uint32_t code) {
    unsigned n_bits = code >> KEPT_BITS ? (code >> (KEPT_BITS - 1)) - 1 : 0;

    return (uint64_t)(code - (n_bits << (KEPT_BITS - 1))) << n_bits % 64;
}

static inline void pid_filter_add(uint8_t *filter, uint32_t pid) {
    filter[pid / 8 % PID_FILTER_BYTES] |= 1 << pid % 8;
}

static inline bool pid_filter_has(const uint8_t *filter, uint32_t pid) {
    return filter[pid / 8 % PID_FILTER_BYTES] & 1 << pid % 8;
}
