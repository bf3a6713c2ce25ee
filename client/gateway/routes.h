/* Which path leads where, and who may take it. */
#pragma once

#include "memo.h"
#include "provider.h"
#include "scrape.h"

typedef struct {
    Upstream upstream;
    Provider provider;
    Memo memo;
    Scrapes *scrapes;
    GMutex health_lock;
    uint64_t checked_ns;
    bool is_healthy;
} Routes;

/* `context` is the Routes. */
Reply routes_answer(void *context, const Request *request);
