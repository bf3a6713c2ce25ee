/*
 * A block that was written while JIT code in it still waited for its name. If a name has come by the time that it is
 * packed, and its samples are still in memory, it is first written anew.
 */
#pragma once

#include "archive.h"
#include "kind.h"
#include "store.h"

/* A block's samples, which are of one segment and are numbered as by their store. */
typedef struct {
    const Kind *kind;
    int64_t block;
    uint64_t first, end;
    uint32_t n_nodes;
    uint32_t n_promised; /* of those nodes, as each was before it was written */
} Amendment;

/* Call it before the span is written, since a name can come at any time. */
void amendment_extend(Amendment *amendment, const Span *span);

void amendment_apply(const Amendment *amendment, Store *store, Archive *archive, int64_t boot, int level);
