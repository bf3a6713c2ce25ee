/* The daemon's timeline as rows of JSON, in order of time. Each has `time_ns` and `event`. */
#pragma once

#include "link.h"
#include "sheet.h"

/* `start`, `exec` and `exit`, each with its process. An exit has a `status` or a `signal`. */
int timeline_fetch_processes(Link *link, const Question *question, json_t **ret);

/*
 * `collection`, with `collector`, `count` and `pause_ns`, which is a sum if the count is above one; and `reading`, with
 * the latest value of each of a JVM's figures.
 */
int timeline_fetch_jvms(Link *link, const Question *question, json_t **ret);

/* `reading`, with `private_bytes`, whenever that has changed after a page fault. */
int timeline_fetch_memory(Link *link, const Question *question, json_t **ret);

/* Those of one sort. `all` may be NULL. */
json_t *timeline_select(const json_t *all, const char *event);
