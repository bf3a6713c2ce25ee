/* Lengths of time as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_DURATION_SECONDS 9e9 /* what fits into nanoseconds */

/* `90s`, `1.5h`, `1h30m`, `2 minutes`. A bare number is seconds. */
bool duration_parse(const char *text, int64_t *ret_ns);
