/*
 * One recording's probes on the allocators of its processes.
 *
 * Every file that defines `malloc` is probed, since only the hits can tell which is really in use. A probe sees one
 * process, so each child gets its own once it has been heard of. One thread at a time may use these.
 */
#pragma once

#include "census.h"
#include "kind.h"
#include "selector.h"
#include "table.h"
#include "uprobes.h"

typedef struct NativeProbes NativeProbes;

typedef struct {
    Uprobes *uprobes;
    Catalog *catalog;
    Counters *counters;
    KindId kind;
    int sampler;
    bool spares_jvms;
    Census *census;
    Viewer viewer; /* only its processes are probed */
} NativeOrder;

NativeProbes *native_probes_new(NativeOrder order);

/* Takes the probes off. */
void native_probes_free(NativeProbes *probes);

/* Looks at a process that is new or has mapped a file, as of `since_ns`, and probes what it has not yet. */
void native_probes_update(NativeProbes *probes, pid_t pid, uint64_t since_ns);

/* Binds the probes of a process anew if the thread that they were bound to has ended. */
void native_probes_tend(NativeProbes *probes);

void native_probes_detach(NativeProbes *probes);

typedef struct {
    unsigned n_probed;    /* processes */
    unsigned n_jvms;      /* that were spared */
    uint64_t unprobed_ns; /* the time, in all, from a process needing probes to its having them */
    GPtrArray *obstacles; /* texts: why some allocations could not be seen */
} NativeOutcome;

const NativeOutcome *native_probes_outcome(const NativeProbes *probes);

/* Adds the times of the samples whose blocks have not been freed to a set, and forgets those blocks. */
void native_probes_take_survivors(NativeProbes *probes, Table *times);
