#include "scope.h"

#include <bpf/bpf.h>
#include <sys/pidfd.h>

#include "cgroup.h"
#include "descriptor.h"
#include "log.h"

Scope *scope_new(void) {
    Scope *scope = g_new0(Scope, 1);

    scope->pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    return scope;
}

void scope_free(Scope *scope) {
    if (!scope)
        return;
    for (uint32_t i = 0; i < scope->n_cgroups; i++)
        close(scope->cgroup_fds[i]);
    g_array_unref(scope->pids);
    g_free(scope);
}

int scope_add_cgroup(Scope *scope, const char *directory) {
    if (scope->n_cgroups == MAX_CGROUPS)
        return log_error(-E2BIG, "too many cgroups: the limit is %d (give a parent that they share)", MAX_CGROUPS);
    int fd = cgroup_open(directory);
    if (fd < 0)
        return log_error(fd, "cannot confine to %s: %s", directory, cgroup_strerror(fd));
    scope->cgroup_fds[scope->n_cgroups++] = fd;
    return 0;
}

int scope_add_pid(Scope *scope, pid_t pid) {
    scoped_fd pidfd = pidfd_open(pid, 0);

    if (pidfd < 0)
        return log_error(-ESRCH, "cannot confine to process %d: there is no such process", pid);
    g_array_append_val(scope->pids, pid);
    return 0;
}

static int mark_tree(int lineages_fd, pid_t root) {
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(pid_t));

    g_array_append_val(pending, root);
    for (guint i = 0; i < pending->len; i++) {
        pid_t pid = g_array_index(pending, pid_t, i);
        scoped_fd pidfd = pidfd_open(pid, 0);

        /* The mark comes first, so that a child is either listed below or inherits it. */
        if (pidfd < 0 || bpf_map_update_elem(lineages_fd, &pidfd, &(struct lineage){.in_scope = 1}, BPF_ANY) < 0) {
            if (pid == root)
                return -errno;
            continue;
        }
        g_autofree char *tasks_path = g_strdup_printf("/proc/%d/task", pid);
        g_autoptr(GDir) tasks = g_dir_open(tasks_path, 0, NULL);
        for (const char *task; tasks && (task = g_dir_read_name(tasks));) {
            g_autofree char *path = g_build_filename(tasks_path, task, "children", NULL);
            g_autofree char *children = descriptor_load_text(AT_FDCWD, path);

            for (char *next = children; next && (pid = (pid_t)strtol(next, &next, 10)) > 0;)
                g_array_append_val(pending, pid);
        }
    }
    return 0;
}

int scope_mark(const Scope *scope, int lineages_fd) {
    for (guint i = 0; i < scope->pids->len; i++) {
        pid_t pid = g_array_index(scope->pids, pid_t, i);
        int r = mark_tree(lineages_fd, pid);

        if (r < 0)
            return log_error(r, "cannot confine to process %d: %s", pid, g_strerror(-r));
    }
    return 0;
}

int scope_mark_command(int lineages_fd, pid_t pid, uint32_t command) {
    scoped_fd pidfd = pidfd_open(pid, 0);
    struct lineage lineage = {0};

    if (pidfd < 0)
        return -ESRCH;
    bpf_map_lookup_elem(lineages_fd, &pidfd, &lineage);
    if (lineage.commands[MAX_COMMANDS - 1])
        return -ELOOP;
    memmove(lineage.commands + 1, lineage.commands, sizeof lineage.commands - sizeof *lineage.commands);
    lineage.commands[0] = command;
    return bpf_map_update_elem(lineages_fd, &pidfd, &lineage, BPF_ANY);
}

struct lineage scope_lineage(int lineages_fd, pid_t pid) {
    scoped_fd pidfd = pidfd_open(pid, 0);
    struct lineage lineage = {0};

    bpf_map_lookup_elem(lineages_fd, &pidfd, &lineage);
    return lineage;
}
