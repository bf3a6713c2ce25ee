/* The paths of cgroups, by id. Any thread may call. */
#pragma once

#include <stdint.h>

typedef struct CgroupNames CgroupNames;

CgroupNames *cgroup_names_new(void);
void cgroup_names_free(CgroupNames *names);

/* A GRefString for the caller to release, or NULL. */
char *cgroup_names_find(CgroupNames *names, uint64_t id);
