#include "programs.h"

#include <bpf/bpf.h>
#include <sys/stat.h>

#include "descriptor.h"
#include "host.h"
#include "log.h"

enum {
    RING_BYTES_PER_CPU = 512 * 1024,
    MIN_STACKS_IN_RING = 8,
};

static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments) {
    if (level != LIBBPF_WARN)
        return 0;
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(message), "\n", -1);
    for (char **line = lines; *line; line++)
        log_warning("%s", *line);
    return 0;
}

static uint32_t ring_size_bytes(uint32_t stack_limit_bytes) {
    size_t wanted = MAX(sysconf(_SC_NPROCESSORS_ONLN) * RING_BYTES_PER_CPU, MIN_STACKS_IN_RING * stack_limit_bytes);

    return 1U << g_bit_storage(wanted - 1);
}

static int load(struct profd_bpf *programs, const Scope *scope, uint32_t stack_limit_bytes) {
    struct stat namespace;

    if (stat("/proc/self/ns/pid", &namespace) < 0)
        return -errno;
    programs->rodata->pid_namespace_inode = namespace.st_ino;
    programs->rodata->scope_by_cgroup = scope->n_cgroups > 0;
    programs->rodata->scope_by_lineage = scope->pids->len > 0;
    programs->bss->stack_limit_bytes = stack_limit_bytes;
    bpf_map__set_max_entries(programs->maps.samples, ring_size_bytes(stack_limit_bytes));
    bpf_map__set_max_entries(programs->maps.probe_samples, ring_size_bytes(stack_limit_bytes) / 2);

    bpf_map__set_max_entries(programs->maps.interruptions, 1U << g_bit_storage(stack_limit_bytes * 3 / 2 - 1));
    bpf_program__set_autoattach(programs->progs.on_inspection, false);
    bpf_program__set_autoattach(programs->progs.on_roll_call, false);
    bpf_program__set_autoattach(programs->progs.on_look, false);

    int r = profd_bpf__load(programs);
    for (uint32_t i = 0; r >= 0 && i < scope->n_cgroups; i++) {
        struct stat cgroup;

        r = fstat(scope->cgroup_fds[i], &cgroup) < 0 ? -errno
                                                     : bpf_map_update_elem(bpf_map__fd(programs->maps.scope_cgroups),
                                                                           &cgroup.st_ino, &(bool){true}, BPF_ANY);
    }
    return r < 0 ? r : profd_bpf__attach(programs);
}

int programs_load(const Scope *scope, uint32_t stack_limit_bytes, struct profd_bpf **ret) {
    int r = host_check();
    if (r < 0)
        return r;

    libbpf_set_print(log_libbpf);
    struct profd_bpf *programs = profd_bpf__open();
    r = programs ? load(programs, scope, stack_limit_bytes) : -errno;
    if (r < 0) {
        profd_bpf__destroy(programs);
        return log_error(r, "cannot load the sampler: %s%s", g_strerror(-r),
                         r == -EPERM ? " (in a container, profd needs to be privileged)" : "");
    }
    /* From here on, callers know which failures matter. A process that ends while it is being probed is none. */
    libbpf_set_print(NULL);
    *ret = programs;
    return 0;
}

int programs_iterate(const struct bpf_program *iterator, pid_t pid, pid_t tid) {
    union bpf_iter_link_info which = {.task = {.tid = tid, .pid = tid ? 0 : pid}};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &which, .iter_info_len = sizeof which);
    scoped_fd link_fd = bpf_link_create(bpf_program__fd(iterator), 0, BPF_TRACE_ITER, &options);

    return link_fd < 0 ? link_fd : bpf_iter_create(link_fd);
}
