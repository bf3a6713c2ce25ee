/*
 * Each JVM has a thread that tends its allocation probes and reads its counters into the timeline, so that one whose
 * files or memory do not answer holds up no other. Any thread may call.
 */
#pragma once

#include "census.h"
#include "timeline.h"
#include "uprobes.h"

typedef struct JvmWatches JvmWatches;

typedef struct {
    Uprobes *uprobes;
    Catalog *catalog;
    Census *census;
    Timeline *timeline;
    Counters *counters;
} WatchTools;

JvmWatches *jvm_watches_new(WatchTools tools);

/* False if a thread is stuck on a JVM, and still uses what it was given. */
bool jvm_watches_free(JvmWatches *watches);

void jvm_watches_set_probing(JvmWatches *watches, bool is_on);

/* Starts to watch a process that has a JVM, unless that has been done. */
void jvm_watches_add(JvmWatches *watches, pid_t pid);

/* Why a JVM has no probes, or NULL. It is never freed. `may_wait` gives one that was just added a moment. */
const char *jvm_watches_obstacle(JvmWatches *watches, pid_t pid, bool may_wait);
/* The same as a sentence, for the caller to free, about any of the JVMs that are selected. */
char *jvm_watches_find_obstacle(JvmWatches *watches, const Selector *selector);
