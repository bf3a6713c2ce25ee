/* The figures that a JVM's counters add up to. Times are in ticks, which on Linux are nanoseconds. */
#pragma once

#include "perf_data.h"

enum {
    MAX_COLLECTORS = 4
};

typedef struct {
    const char *key;
    const char *meaning;
    const char *pattern; /* of the counters that it is the sum of */
    bool is_on_timeline;
} JvmFigure;

/* Ends with a row that has no key. */
extern const JvmFigure JVM_FIGURES[];

/* Of PerfCounter, which it borrows. */
GPtrArray *jvm_figure_counters(const JvmFigure *figure, GHashTable *counters);

/* As in "invocations". NULL if there is no such counter. */
const PerfCounter *jvm_collector_counter(GHashTable *counters, int number, const char *what);

bool jvm_has_started(GHashTable *counters);
