/* Who is running: where, owned by whom, and whether the rules let it be profiled. Any thread may call. */
#pragma once

#include "gate.h"
#include "origin.h"
#include "places.h"
#include "rules.h"

typedef struct Census Census;

Census *census_new(Gate *gate);
void census_free(Census *census);

Places *census_places(const Census *census);

void census_set_rules(Census *census, const Rules *rules);

/* Where there are rules, they admit nothing whose labels are unknown. */
bool census_admits(Census *census, const Labels *labels);

/* The same, and BPF acts on the answer from now on. */
bool census_judge(Census *census, struct cgroups cgroups, const Labels *labels);

/*
 * Renews `*origin` for a live process. Fails with -ESRCH if there is none, with -EACCES if it is outside what the
 * daemon is confined to, and with -EPERM if it is excluded. After those two, the origin still has its owner.
 */
int census_inspect(Census *census, pid_t pid, Origin **origin);

/* Of Origin: one for each live process that is profiled. */
GPtrArray *census_list(Census *census);
