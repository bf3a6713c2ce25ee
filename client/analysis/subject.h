/* The evidence about one process, added up. */
#pragma once

#include "evidence.h"

/* Weight by name. */
typedef struct {
    double total;
    GHashTable *weights; /* of double */
} Heap;

typedef enum {
    HEAP_CPU,     /* by the function that is blamed. It leaves out a JVM's collector and compilers. */
    HEAP_ALLOC,   /* the same */
    HEAP_CLASSES, /* that are allocated */
    HEAP_LOCKS,   /* by class */
    HEAP_HOLDERS, /* by what they were doing */
    /* CPU time with a trait. */
    HEAP_COLLECTOR,
    HEAP_COMPILER,
    HEAP_EXCEPTIONS,  /* by the program's own function */
    HEAP_INTERPRETED, /* by function */
    HEAP_KERNEL,      /* by the function that is blamed */
    HEAP_UNNAMED,     /* by module */
    N_HEAPS,
} HeapId;

typedef struct {
    const Evidence *evidence;
    char *pid; /* "0" if the profile does not say */
    char *comm;
    double cpu_ns;
    double n_samples;
    Heap heaps[N_HEAPS];
    json_t *jvm_events; /* those of the evidence that are its own */
    json_t *memory_events;
} Subject;

/* Of Subject. */
GPtrArray *subject_list(const Evidence *evidence);

/* The heaviest name, or "", and its weight. */
const char *heap_top(const Heap *heap, double *ret_weight);
