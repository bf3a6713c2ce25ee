/*
 * One thread's registers and stack, whatever it is doing.
 *
 * A thread on a CPU is interrupted there, and sampled as by the timer. The stack of any other is copied from outside,
 * between two glances at its count of context switches. If those differ, it may have run meanwhile.
 */
#pragma once

#include "lookout.h"
#include "process.h"

typedef struct {
    Glance glance;
    uint8_t *bytes;      /* of the record's regions */
    bool is_interrupted; /* its kernel frames then begin with the interrupt's own */
    bool may_be_torn;
} Snapshot;

/* Whether a first glance is worth a copy of the stack. */
typedef bool (*SnapshotFilter)(const Glance *glance);

/*
 * Fails with -ESRCH unless the thread is one of the process, and with -ENODATA if `filter`, which may be NULL, turns
 * it down. Reading the process's memory may never end.
 */
int snapshot_take(Snapshot *snapshot, Lookout *lookout, Process *process, pid_t tid, SnapshotFilter filter);
void snapshot_clear(Snapshot *snapshot);
