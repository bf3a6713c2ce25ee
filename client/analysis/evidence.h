/* All that a diagnosis rests on. What the question cannot give is NULL or empty. */
#pragma once

#include "sheet.h"
#include "source.h"

enum {
    MAX_DUMPS = 16
};

typedef struct {
    Source main;
    Profile *cpu, *alloc, *lock; /* one of which is the source's */
    json_t *jvm_events;          /* from the timeline */
    json_t *memory_events;
    json_t *dumps;       /* of threads, by PID */
    json_t *throttling;  /* by PID */
    unsigned n_undumped; /* processes that seem stuck, beyond the limit */
    bool is_of_file;
} Evidence;

/*
 * If the window ends now, it watches the processes' locks and cgroups meanwhile, or for two seconds. Close it even if
 * this fails.
 */
int evidence_gather(Evidence *evidence, const Question *question);

/* The same from a saved profile, which it takes. */
int evidence_of_file(Evidence *evidence, const Question *question, Profile *profile);

/* As source_close. */
int evidence_close(Evidence *evidence, int result);
