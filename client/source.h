/* Where a profile comes from: a file, the daemon's past, or a recording. */
#pragma once

#include "child.h"
#include "link.h"
#include "profile.h"

typedef struct {
    const Question *question;
    Link link;
    Child child;
    Profile *profile;
    int value_index; /* of the values to report */
    bool was_interrupted;
} Source;

static inline Source source_make(const Question *question) {
    return (Source){question, LINK_CLOSED, CHILD_NONE};
}

/* With `spares_stdout`, what a command prints goes to standard error. Close the source even if this fails. */
int source_open(Source *source, const Question *question, bool spares_stdout);

/* Replaces the profile with one from the past, over a link that is open. */
int source_query(Source *source, const Wire__Query *query);

/* The same with a recording, of the child if one has been forked. */
int source_record(Source *source);

/* Its two halves, between which the caller waits. `pidfd` is negative unless it is of a command. */
int source_begin_recording(Source *source, int pidfd);
int source_end_recording(Source *source);

/* Waits for the command, if there is one. Returns `result`, or else whether the command has failed. */
int source_close(Source *source, int result);
