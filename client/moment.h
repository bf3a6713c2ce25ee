/* Times as people type them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Nanoseconds since 1970, from a duration before `now`, `now`, the latest `14:05`, `yesterday 23:00`, or ISO 8601. A
 * time with no zone is in that of `now`.
 */
bool moment_parse(const char *text, GDateTime *now, int64_t *ret_ns);
