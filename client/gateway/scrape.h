/* The paths under /debug/pprof/, as a Go program has them. Any thread may call. */
#pragma once

#include "upstream.h"

typedef struct Scrapes Scrapes;

Scrapes *scrapes_new(Upstream *upstream);
void scrapes_free(Scrapes *scrapes);

/* `name` is what follows the prefix. */
Reply scrapes_answer(Scrapes *scrapes, const Request *request, const char *name);
