/* The counters that a JVM keeps for jstat, read from its memory: the file that mirrors them may not exist. */
#pragma once

#include "jvm.h"

typedef struct {
    uint64_t address;
    int64_t number;
    char text[]; /* empty for a number */
} PerfCounter;

/* Of PerfCounter, by name. Empty under -XX:-UsePerfData. */
GHashTable *perf_data_read(Jvm *jvm);
