/* How samples are read, from memory or from disk: a segment at a time, with what a query selects of it. */
#pragma once

#include "segment.h"
#include "selector.h"
#include "table.h"

/* Samples from `since_ns` up to but not including `until_ns`, both since 1970. */
typedef struct {
    Selector selector;
    int64_t since_ns;
    int64_t until_ns;
    int64_t offset_ns;  /* from the time of a sample since this boot to that */
    const Table *times; /* if not NULL, only those with these times of their own */
    int64_t cut_ns;     /* if not 0, samples last as long as they weigh, and count from `since_ns` up to here */
} Query;

typedef struct {
    Segment *segment; /* which may have grown since the next three were noted */
    uint32_t n_samples;
    uint32_t n_nodes;
    uint32_t n_origins;
    int64_t offset_ns; /* from the times of its samples and origins to those since 1970 */
    uint64_t since_ns; /* in its samples' terms */
    uint64_t until_ns;
    const Table *times;
    const bool *has_origin;
    uint64_t cut_since_ns; /* as a query's `cut_ns` */
    uint64_t cut_until_ns;
    bool is_held;
} Span;

/* Returns a negative errno to end the visit. */
typedef struct {
    int (*visit)(void *context, const Span *span);
    void *context;
} Visitor;

/* The query's window in terms of a boot. */
uint64_t query_since_ns(const Query *query, int64_t offset_ns);
uint64_t query_until_ns(const Query *query, int64_t offset_ns);

/* Fills in what the query selects, and calls the visitor unless that is nothing. */
int span_visit(Span span, const Query *query, Visitor visitor);

static inline bool span_has(const Span *span, const Sample *sample) {
    return span->has_origin[sample->origin] && sample->time_ns >= span->since_ns && sample->time_ns < span->until_ns &&
           (!span->times || table_find(span->times, sample->time_ns));
}

#define SPAN_FOREACH(span, sample) \
    for (const Sample *sample = (span)->segment->samples; /* NOLINT(bugprone-macro-parentheses) */ \
         (sample) < (span)->segment->samples + (span)->n_samples; (sample)++) \
        if (span_has(span, sample))
