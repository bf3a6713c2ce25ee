/*
 * Probes on functions, each bound to one process. A probe is a descriptor, so none outlives the daemon. Taking one off
 * keeps the kernel waiting, so that is done by a thread of its own. Any thread may call.
 */
#pragma once

#include "catalog.h"
#include "probe.h"
#include "programs.h"

typedef struct Uprobes Uprobes;

Uprobes *uprobes_new(struct profd_bpf *programs);

/* Waits for the probes that are coming off. */
void uprobes_free(Uprobes *uprobes);

struct profd_bpf *uprobes_programs(const Uprobes *uprobes);

typedef struct {
    const File *file;
    const Image *image;
    uint64_t address;          /* of the function, in the file's own terms */
    pid_t tid;                 /* the probe sees this thread's whole process, for as long as the thread lives */
    union probe_cookie cookie; /* all but its cost */
} ProbeRequest;

/* A thread keeps the state of one recording only, so each process has one owner at a time. */
bool uprobes_claim(Uprobes *uprobes, pid_t pid, void *owner);
void uprobes_release(Uprobes *uprobes, void *owner);

/* Adds a probe to `links`. */
int uprobes_attach(Uprobes *uprobes, ProbeRequest request, GPtrArray *links);

/* Empties `links`, whose probes come off in their order. */
void uprobes_detach(Uprobes *uprobes, GPtrArray *links);

/* Waits until the probes that have been detached are off, but only for so long. */
void uprobes_wait(Uprobes *uprobes, uint64_t patience_ns);
