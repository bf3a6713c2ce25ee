/* Cgroups of version 2. A cgroup's path is as /proc/PID/cgroup gives it, from the root of the hierarchy. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Opens a cgroup, given its directory or its path. */
int cgroup_open(const char *name);
const char *cgroup_strerror(int error);

/* Each is NULL if there is no such cgroup. */
char *cgroup_path_of_descriptor(int fd);
char *cgroup_path_of_id(uint64_t id);
char *cgroup_path_of_process(pid_t pid);

bool cgroup_is_within(const char *path, const char *ancestor);
