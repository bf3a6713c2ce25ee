/* Which tasks the daemon may see, and what it calls them. */
#pragma once

#include "kernel.h"
#include "record.h"

enum {
    MAX_PID_NAMESPACE_LEVEL = 32
};

#define INITIAL_PID_NAMESPACE_INODE 0xeffffffcU

const volatile __u32 pid_namespace_inode;
const volatile __u32 n_scope_cgroups;
const volatile bool scope_by_lineage;

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, MAX_CGROUPS);
    __type(key, __u32);
    __type(value, __u32);
} scope_cgroups SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct lineage);
} lineages SEC(".maps");

/* The number of a `struct pid` in the daemon's PID namespace, or 0 if it has none. */
VERIFIED_ONCE __u32 scope_number_of_pid(__u64 address) {
    struct pid *pid = (struct pid *)address;
    __u32 level = BPF_CORE_READ(pid, level);

    for (__u32 i = 0; i <= level && i <= MAX_PID_NAMESPACE_LEVEL; i++) {
        struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers) + i * bpf_core_type_size(struct upid);

        if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace_inode)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline __u32 scope_number(struct task_struct *task) {
    return scope_number_of_pid((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline struct lineage *scope_lineage(struct task_struct *task) {
    return bpf_task_storage_get(&lineages, task->group_leader, NULL, 0);
}

/* For the current task. */
static __always_inline bool scope_admits(const struct lineage *lineage) {
    if (scope_by_lineage && lineage && lineage->in_scope)
        return true;
    for (__u32 i = 0; i < n_scope_cgroups && i < MAX_CGROUPS; i++)
        if (bpf_current_task_under_cgroup(&scope_cgroups, i) == 1)
            return true;
    return !scope_by_lineage && !n_scope_cgroups;
}
