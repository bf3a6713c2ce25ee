/* All that the daemon knows of one process, and the making of its samples. One thread at a time may use a target. */
#pragma once

#include "kernel_names.h"
#include "origin.h"
#include "table.h"
#include "unwinder.h"

/* What all targets share. */
typedef struct {
    Catalog *catalog;
    KernelNames *kernel_names;
    Unwinder *unwinder;
    Counters *counters;
} Toolkit;

Toolkit toolkit_make(Counters *counters);
void toolkit_clear(Toolkit *toolkit);

typedef struct {
    Process *process;
    Runtimes runtimes;
    uint32_t probed_generation;
    bool is_starting_jvm; /* and is yet to be made precise */
    Table origins;        /* by thread */
    const Toolkit *toolkit;
} Target;

Target *target_new(pid_t pid, const Toolkit *toolkit);
void target_free(Target *target);

/* Whether the event is that of a JVM being loaded. */
bool target_loads_jvm(const Event *map);

/* With `makes_precise`, a JVM that this event loads will be made precise. */
void target_map(Target *target, const Event *map, bool makes_precise);

/* Unwinds and names a sample. Events may have been lost up to `lost_ns`. */
void target_sample(Target *target, const struct record *record, const uint8_t *bytes, uint64_t lost_ns, Stack *stack);

/* Whose a sample is. The origin is the target's. */
Origin *target_origin(Target *target, const struct record *record, Labels *labels);

/* For `ps`. The strings are never freed, and may be NULL. */
typedef struct {
    const char *runtime;
    const char *note;
    bool has_jvm;
    uint64_t max_delay_ns; /* 0 for any */
} TargetState;

TargetState target_state(const Target *target);
