/* Numbers as people read them. */
#pragma once

#include <stdint.h>

/* As in `1.52 s` or `3.10 MB`. `unit` is one of pprof's, or `date` for nanoseconds since 1970; an unknown one gives the
 * bare number. */
char *amount_format(int64_t value, const char *unit);
