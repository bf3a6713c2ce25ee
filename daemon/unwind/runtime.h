/* A source of JIT frames. Each process has its own instances, which are asked in order. */
#pragma once

#include "walk.h"

typedef struct Runtime Runtime;

typedef struct {
    const char *name;

    /* NULL if the process does not have this runtime, as its mappings stand. */
    Runtime *(*probe)(Process *process);
    void (*free)(Runtime *runtime);

    /* Pushes the frame at the walk's place and moves to its caller, or answers STEP_PASS. Optional. */
    Step (*step)(Runtime *runtime, Walk *walk);

    /* A frame for code that has no other name, or NULL. It must live as long as the walk's stack. Optional. */
    Frame *(*name_code)(Runtime *runtime, Walk *walk, uint64_t address);
} RuntimeType;

/* The start of each runtime's own structure. */
struct Runtime {
    const RuntimeType *type;
    bool is_active;   /* it has named something */
    bool is_volatile; /* its samples must be handled before its code changes */
    const char *note; /* for `ps`: why its frames are missing. Interned. */
};

enum {
    MAX_RUNTIMES = 3
};

typedef struct {
    Runtime *all[MAX_RUNTIMES]; /* NULL where the process has none */
} Runtimes;
