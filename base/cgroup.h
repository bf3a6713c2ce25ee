/* Cgroups of version 2. A cgroup's path is as /proc/PID/cgroup gives it, from the root of the hierarchy. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Opens a cgroup, given its directory or its path. */
int cgroup_open(const char *name);
const char *cgroup_strerror(int error);

/* Where the hierarchy is mounted. The legacy one is that of the `pids` controller on a hybrid layout. */
const char *cgroup_root(bool is_legacy);

/* NULL if there is no such cgroup. */
char *cgroup_path_of_id(uint64_t id, bool is_legacy);

bool cgroup_is_within(const char *path, const char *ancestor);
