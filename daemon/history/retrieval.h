/* Queries of the archive. */
#pragma once

#include "archive.h"
#include "span.h"

/* Both since 1970. */
typedef struct {
    int64_t since_ns;
    int64_t until_ns;
} Interval;

/* The boot that is running, of which the archive is asked only for what is older than the samples in memory. */
typedef struct {
    const char *id;
    uint64_t before_ns;
} Present;

/* Returns what the visitor has ended it with, or else how many damaged blocks it has skipped. */
int retrieval_visit(Archive *archive, const char *kind, const Query *query, Present present, Visitor visitor);

/* Appends an Interval for each time that the daemon was writing. `offset_ns` is the present boot's. */
void retrieval_list_runs(Archive *archive, const char *boot_id, int64_t offset_ns, GArray *intervals);
