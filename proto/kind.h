/* The kinds of profile. They differ only in what triggers a sample and in what it weighs. */
#pragma once

#include <stdbool.h>

typedef enum {
    KIND_CPU,
    N_KINDS,
} KindId;

typedef struct {
    const char *type;
    const char *unit;
} Measure;

typedef struct {
    KindId id;
    const char *name;
    Measure count;
    Measure weight;
    Measure period;
} Kind;

extern const Kind KINDS[N_KINDS];

/* NULL if there is none of that name. No name means CPU time. */
const Kind *kind_find(const char *name);
