#include "jvm_figures.h"

#include <fnmatch.h>

const JvmFigure JVM_FIGURES[] = {
    {"heap_used_bytes", "Heap in use", "sun.gc.generation.?.space.?.used", true},
    {"heap_committed_bytes", "Heap committed", "sun.gc.generation.?.capacity", true},
    {"metaspace_used_bytes", "Metaspace in use", "sun.gc.metaspace.used", true},
    {"collections", "Collections", "sun.gc.collector.?.invocations"},
    {"collections_ns", "Time in collections", "sun.gc.collector.?.time"},
    {"safepoints", "Safepoints", "sun.rt.safepoints"},
    {"safepoints_ns", "Time at safepoints", "sun.rt.safepointTime", true},
    {"safepoints_sync_ns", "Time to reach them", "sun.rt.safepointSyncTime"},
    {"threads", "Threads", "java.threads.live", true},
    {"threads_daemon", "Daemon threads", "java.threads.daemon"},
    {"threads_peak", "Most threads at once", "java.threads.livePeak"},
    {"threads_started", "Threads started", "java.threads.started"},
    {"classes_loaded", "Classes loaded", "java.cls.@(loaded|sharedLoaded)Classes", true},
    {"classes_unloaded", "Classes unloaded", "java.cls.@(unloaded|sharedUnloaded)Classes", true},
    {"compilations", "Compilations", "sun.ci.totalCompiles"},
    {"compilations_osr", "Of those, on-stack replacements", "sun.ci.osrCompiles"},
    {"compilations_failed", "Compilations given up", "sun.ci.totalBailouts"},
    {"compilations_ns", "Time compiling", "java.ci.totalTime", true},
    {NULL},
};

GPtrArray *jvm_figure_counters(const JvmFigure *figure, GHashTable *counters) {
    GPtrArray *found = g_ptr_array_new();
    GHashTableIter next;
    void *name, *counter;

    for (g_hash_table_iter_init(&next, counters); g_hash_table_iter_next(&next, &name, &counter);)
        if (fnmatch(figure->pattern, name, FNM_EXTMATCH) == 0)
            g_ptr_array_add(found, counter);
    return found;
}

const PerfCounter *jvm_collector_counter(GHashTable *counters, int number, const char *what) {
    g_autofree char *name = g_strdup_printf("sun.gc.collector.%d.%s", number, what);

    return g_hash_table_lookup(counters, name);
}

bool jvm_has_started(GHashTable *counters) {
    /* Not vmInitDoneTime, which is set before it has its compilers and can be attached to. */
    const PerfCounter *started = g_hash_table_lookup(counters, "sun.rt.createVmEndTime");

    return started && started->number;
}
