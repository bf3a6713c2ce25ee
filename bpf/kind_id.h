/* The kinds of sample. */
#pragma once

typedef enum {
    KIND_CPU,
    KIND_ALLOC,
    KIND_LIVE,
    KIND_FAULTS,
    N_KINDS,
} KindId;
