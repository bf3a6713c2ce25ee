/* What the daemon is confined to: cgroups and process trees. With neither, it is its whole PID namespace. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "record.h"

typedef struct {
    uint32_t n_cgroups;
    int cgroup_fds[MAX_CGROUPS];
    GArray *pids; /* of pid_t */
} Scope;

Scope *scope_new(void);
void scope_free(Scope *scope);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scope, scope_free)

int scope_add_cgroup(Scope *scope, const char *directory);
int scope_add_pid(Scope *scope, pid_t pid);

/* Marks the scope's processes and their present descendants in the map of lineages. The kernel marks later ones. */
int scope_mark(const Scope *scope, int lineages_fd);

/* Marks a process, and those that it will start, as the command with this number. -ELOOP if too nested. */
int scope_mark_command(int lineages_fd, pid_t pid, uint32_t command);

/* Zero if the process has none, or has ended. */
struct lineage scope_lineage(int lineages_fd, pid_t pid);
