/* The kinds of profile. They differ only in what triggers a sample and in what it weighs. */
#pragma once

#include <stdbool.h>

#include "kind_id.h"

typedef struct {
    const char *type;
    const char *unit;
} Measure;

typedef struct {
    KindId id;
    const char *name;
    bool is_always_on; /* for `alloc`, in a JVM */
    Measure count;
    Measure weight;
    Measure period;
    bool is_timeline; /* its samples are events, each with a frame that says what it is */
    bool is_wait;     /* its samples last as long as they weigh. A setting keeps it on for chosen units. */
} Kind;

extern const Kind KINDS[N_KINDS];

/* NULL if there is none of that name. No name means CPU time. */
const Kind *kind_find(const char *name);
