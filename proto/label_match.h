/* How a pattern selects by a label, in the daemon and in a file alike. A label that is absent is NULL. */
#pragma once

#include <stdbool.h>

#define NO_LABEL "-" /* the pattern for an absent label */

/* The flags are fnmatch's. */
bool label_match(const char *pattern, const char *text, int flags);

/* A unit's name, or that of a slice around it. `.service` may be left out. */
bool label_match_unit(const char *pattern, const char *unit, const char *cgroup);
