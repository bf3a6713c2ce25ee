/* All that the daemon knows of one process, and the making of its samples. One thread at a time may use a target. */
#pragma once

#include "java_locks.h"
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
    Module *label_module;
} Toolkit;

Toolkit toolkit_make(Counters *counters);
void toolkit_clear(Toolkit *toolkit);

typedef struct {
    Process *process;
    Runtimes runtimes;
    uint32_t probed_generation;
    bool is_starting_jvm; /* and is yet to be made precise */
    Table origins;        /* by thread */
    Table labels;         /* frames, by a hash of what they say */
    Table whole_stacks;   /* hashes of those that have been seen at rest */
    Table epolls;
    uint64_t weighed_ns;
    uint64_t private_bytes; /* as it was last reported */
    const Toolkit *toolkit;
} Target;

Target *target_new(pid_t pid, const Toolkit *toolkit);
void target_free(Target *target);

/* Whether the event is that of a JVM being loaded. */
bool target_loads_jvm(const Event *map);

/* With `makes_precise`, a JVM that this event loads will be made precise. */
void target_map(Target *target, const Event *map, bool makes_precise);

/* Gets ready for the sample that a record's head begins. Events may have been lost up to `lost_ns`. */
void target_meet(Target *target, const struct record *head, uint64_t lost_ns);

/* The same, and unwinds and names the sample. */
void target_sample(Target *target, const struct record *record, const uint8_t *bytes, uint64_t lost_ns, Stack *stack);

/* Whose a sample is. The origin is the target's. */
Origin *target_origin(Target *target, const struct record *record, Labels *labels);

/* A reference to a frame of LABEL_MODULE, which as a rule is the same one for the same label. */
Frame *target_label(Target *target, const char *key, const char *text, uint32_t number);

/* Its private memory, if that is worth reporting: it is not young, and has changed since the last time. Otherwise 0. */
uint64_t target_weigh(Target *target, uint64_t time_ns);

/* NULL unless it is a JVM. */
JavaLocks *target_java_locks(Target *target);

/* For `ps`. The strings are never freed, and may be NULL. */
typedef struct {
    const char *runtime;
    const char *note;
    bool has_jvm;
    uint64_t max_delay_ns; /* 0 for any */
} TargetState;

TargetState target_state(const Target *target);
