/* Questions to profd-inspect, whose main.c has their form. */
#pragma once

#include "sheet.h"

/* It takes the question. If there is no answer, it says why, about `subject`, and returns NULL. */
json_t *inspector_ask(json_t *question, const char *subject);

/* A question with no offsets yet. `pids` are of processes that may map the file, or NULL. */
json_t *inspector_about_file(const Profile *profile, const Pprof__Mapping *mapping, json_t *pids);

/* For each mapping, by its id, a few of the processes that have samples in it. */
json_t *inspector_list_pids(const Profile *profile);
