/* What the daemon has done and all that it has lost, as `profctl status` shows it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Identifier, key, whether it counts a loss, and meaning. */
#define COUNTERS(X) \
    X(SAMPLES_TAKEN, "samples_taken", false, "Samples taken") \
    X(SAMPLES_STORED, "samples_stored", false, "Samples stored") \
    X(SAMPLES_COMPLETE, "samples_complete", false, "Stored with a complete stack") \
    X(SAMPLES_UNWANTED, "samples_unwanted", false, "Taken, but outside their request or the rules") \
    X(SAMPLES_EXPIRED, "samples_expired", false, "Gone from memory because of their age") \
    X(SAMPLES_EVICTED, "samples_evicted", false, "Gone from memory early, for lack of it") \
    X(SAMPLES_LOST_RING, "samples_lost_ring", true, "Samples lost to a full ring") \
    X(STACKS_LOST, "stacks_lost", true, "Samples counted without their stack") \
    X(ROUNDS_LOST, "wait_rounds_lost", true, "Times that a process's waits could not be sampled") \
    X(EVENTS_LOST, "events_lost", true, "Process and mapping events lost") \
    X(NOTICES_LOST, "timeline_events_lost", true, "Starts and exits missing from the timeline") \
    X(MAPPINGS_DROPPED, "mappings_dropped", true, "Mappings beyond a process's limit") \
    X(FILES_UNOPENED, "stacks_in_unopened_files", true, "Stacks that end in a file that could not be opened") \
    X(FILES_DAMAGED, "files_damaged", true, "Damaged ELF files") \
    X(JIT_ENTRIES_DAMAGED, "jit_entries_damaged", true, "Damaged perf map and jitdump entries") \
    X(JIT_ENTRIES_DROPPED, "jit_entries_dropped", true, "Perf map and jitdump entries beyond the limit") \
    X(BLOCKS_LOST, "blocks_lost", true, "Sampled blocks beyond the limit of live ones") \
    X(BLOCKS_DAMAGED, "history_blocks_damaged", true, "Times that a damaged block of history was skipped") \
    X(STALLS, "stalls", true, "Reads of a target that stalled") \
    X(CLIENTS_DROPPED, "clients_dropped", true, "Clients dropped for a bad request or for not reading")

typedef enum {
#define X(id, ...) COUNTER_##id,
    COUNTERS(X)
#undef X
    N_COUNTERS
} Counter;

typedef struct {
    _Atomic uint64_t values[N_COUNTERS];
} Counters;

static inline void counters_add(Counters *counters, Counter counter, uint64_t amount) {
    atomic_fetch_add_explicit(&counters->values[counter], amount, memory_order_relaxed);
}
