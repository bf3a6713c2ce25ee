/* Recent samples in bounded memory: a queue of segments, from which the oldest goes first. Any thread may call. */
#pragma once

#include "counters.h"
#include "held.h"
#include "span.h"

typedef struct Store Store;

typedef enum {
    STORE_EXACT,
    STORE_ROUNDS_TIMES,
    STORE_ROUNDS_ALL,
} StorePrecision;

Store *store_new(StorePrecision precision, Counters *counters);
void store_free(Store *store);

/* There is none at first. */
void store_set_limit(Store *store, size_t limit_bytes, size_t n_cpus);

void store_add(Store *store, Sample sample, Origin *origin, const Stack *stack);

/*
 * A sample that may yet grow. Queries see it as it stands, and it is added once, when it is settled. `*held` is NULL,
 * or the thread's last one, which is prolonged if it is of the same stack and is settled otherwise.
 */
void store_hold(Store *store, Held **held, Sample sample, Origin *origin, const Stack *stack);
/* False if it is NULL or has grown too long. */
bool store_prolong(Store *store, Held *held, Sample sample);
/* With nothing held, it accepts no store. */
void store_settle(Store *store, Held **held);

/* Moves all but the samples that are held into a new store. */
Store *store_split(Store *store);

/* Forgets the segments that end before a time, and have only samples with numbers below `end`. */
void store_expire(Store *store, uint64_t before_ns, uint64_t end);

typedef struct {
    uint64_t since_ns; /* the store has every sample from here on */
    size_t size_bytes;
} StoreState;

StoreState store_state(Store *store);

/* Samples can be added meanwhile. It visits none from before `*ret_since_ns`, from which on it has them all. */
int store_visit(Store *store, const Query *query, Visitor visitor, uint64_t *ret_since_ns);

/* Of Span: the segments that have the sample with this number, counted from the store's first, and those after it.
 * Last come any that are made for the moment, of the samples that are held. */
GArray *store_take_from(Store *store, uint64_t number);
