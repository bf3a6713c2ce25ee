/*
 * The probes on every JVM's slow allocations. Each JVM has a thread that places them, watches what they cost, and
 * takes them off, so that one whose files do not answer holds up no other. Any thread may call.
 */
#pragma once

#include "uprobes.h"

typedef struct JavaProbes JavaProbes;

JavaProbes *java_probes_new(Uprobes *uprobes, Catalog *catalog, Counters *counters);

/* False if a thread is stuck on a JVM, and still uses what it was given. */
bool java_probes_free(JavaProbes *probes);

/* Starts to probe a process that has a JVM, unless that has been done. */
void java_probes_add(JavaProbes *probes, pid_t pid);

/* Why a JVM has no probes, or NULL. It is never freed. `may_wait` gives one that was just added a moment. */
const char *java_probes_obstacle(JavaProbes *probes, pid_t pid, bool may_wait);
