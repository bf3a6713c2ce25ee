/* A source of JIT frames. Each process has its own instances, which are asked in order. */
#pragma once

#include "walk.h"

#include "clock.h"

typedef struct Runtime Runtime;

typedef struct {
    /* NULL if the process does not have this runtime, as its mappings stand. */
    Runtime *(*probe)(Process *process);
    void (*free)(Runtime *runtime);

    /* Pushes the frame at the walk's place and moves to its caller, or answers STEP_PASS. Optional. */
    Step (*step)(Runtime *runtime, Walk *walk);

    /* A frame for code that has no other name, or NULL. It must live as long as the walk's stack. Optional. */
    Frame *(*name_code)(Runtime *runtime, Walk *walk, uint64_t address);

    /* The same, for code that no runtime can name yet. Optional. */
    Frame *(*promise_name)(Runtime *runtime, uint64_t address);
} RuntimeType;

/* The start of each runtime's own structure. */
struct Runtime {
    const RuntimeType *type;
    uint64_t max_delay_ns; /* how long its samples can wait before its code may have changed; 0 for any time */
    const char *label;     /* for `ps`, once it is in use. Like the note, it is never freed. */
    const char *note;      /* why its frames are missing */
};

#define JIT_DELAY_NS (100 * NS_PER_MS)

enum {
    MAX_RUNTIMES = 3
};

typedef struct {
    Runtime *all[MAX_RUNTIMES]; /* NULL where the process has none */
} Runtimes;
