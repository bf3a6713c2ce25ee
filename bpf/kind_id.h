/* The kinds of sample. */
#pragma once

typedef enum {
    KIND_CPU,
    KIND_ALLOC,
    KIND_LIVE,
    KIND_FAULTS,
    KIND_WALL,
    KIND_LOCK,
    /* The timeline. */
    KIND_PROCESS,
    KIND_JVM,
    KIND_MEMORY,
    KIND_LOSS,
    N_KINDS,
} KindId;
