/* Where a profile comes from: a file, the daemon's past, or a recording. */
#pragma once

#include "child.h"
#include "link.h"
#include "profile.h"

typedef struct {
    Link link;
    Child child;
    Profile *profile;
    int value_index; /* of the values to report */
} Source;

/* With `spares_stdout`, what a command prints goes to standard error. Close the source even if this fails. */
int source_open(Source *source, const Question *question, bool spares_stdout);

/* Replaces the profile with one from the past, over a link that is open. */
int source_query(Source *source, const Wire__Query *query);

/* Waits for the command, if there is one. Returns `result`, or else whether the command has failed. */
int source_close(Source *source, int result);

#define SOURCE_NONE ((Source){LINK_CLOSED, CHILD_NONE})
