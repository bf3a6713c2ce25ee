/* All the samples that the daemon has: the recent ones in memory, and the older ones on disk. Any thread may call. */
#pragma once

#include "kind.h"
#include "retention.h"
#include "retrieval.h"
#include "store.h"

typedef struct History History;

/* `stores` has one for each kind. It writes nothing until it has been switched on. */
History *history_new(const char *directory, Store *const *stores, Counters *counters);

/* Writes the last samples. */
void history_free(History *history);

void history_configure(History *history, bool is_on, Limits limits);

/* Returns what the visitor has ended it with, or else 0. `*ret_fault` is then NULL, or says what could not be read. */
int history_visit(History *history, const Kind *kind, const Query *query, Visitor visitor, char **ret_fault);

/* Of Interval, in order and apart: when samples were taken and are still kept. It may leave out those before
 * `since_ns`. */
GArray *history_coverage(History *history, const Kind *kind, int64_t since_ns, int64_t offset_ns);

uint64_t history_size_bytes(const History *history);

/* Why new samples are kept in memory only, for the caller to free, or NULL. */
char *history_fault(History *history);
