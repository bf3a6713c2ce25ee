/* Recent samples in bounded memory: a queue of segments, from which the oldest goes first. Any thread may call. */
#pragma once

#include "counters.h"
#include "segment.h"
#include "table.h"

typedef struct Store Store;

Store *store_new(size_t limit_bytes, Counters *counters);
void store_free(Store *store);

void store_add(Store *store, Sample sample, Origin *origin, const Stack *stack);

/* Forgets the segments that end before a time. */
void store_expire(Store *store, uint64_t before_ns);

typedef struct {
    uint64_t since_ns; /* the store has every sample from here on */
    size_t size_bytes;
} StoreState;

StoreState store_state(Store *store);

/* Samples from `since_ns` up to but not including `until_ns`. */
typedef struct {
    Selector selector;
    uint64_t since_ns;
    uint64_t until_ns;
    const Table *times; /* if not NULL, only those at these times */
} Query;

/* Calls `visit` with each sample that the query selects, a segment at a time. Samples can be added meanwhile. */
void store_visit(Store *store, const Query *query, void (*visit)(void *context, const Segment *, const Sample *),
                 void *context);
