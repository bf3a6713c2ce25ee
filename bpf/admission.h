/* Which tasks the daemon may see, and what it calls them. */
#pragma once

#include "kernel.h"
#include "record.h"

enum {
    MAX_NAMESPACE_LEVEL = 32,
    MAX_CGROUP_LEVEL = 64,
    MAX_VERDICTS = 4096,
};

#define INITIAL_PID_NAMESPACE_INODE 0xeffffffcU

const volatile __u32 pid_namespace_inode;
const volatile bool scope_by_cgroup;
const volatile bool scope_by_lineage;
bool has_rules; /* the settings include or exclude something */

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_CGROUPS);
    __type(key, __u64);
    __type(value, bool);
} scope_cgroups SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct lineage);
} lineages SEC(".maps");

/* What the rules say of each cgroup. They go by names, which only the daemon can match. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_VERDICTS);
    __type(key, struct cgroups);
    __type(value, __u32);
} verdicts SEC(".maps");

/* The number of a `struct pid` in the daemon's PID namespace, or 0 if it has none. */
VERIFIED_ONCE __u32 scope_number_of_pid(__u64 address) {
    struct pid *pid = (struct pid *)address;
    __u32 level = BPF_CORE_READ(pid, level);

    for (__u32 i = 0; i <= level && i <= MAX_NAMESPACE_LEVEL; i++) {
        struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers) + i * bpf_core_type_size(struct upid);

        if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace_inode)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline __u32 scope_number(struct task_struct *task) {
    if (pid_namespace_inode == INITIAL_PID_NAMESPACE_INODE)
        return task->pid;
    return scope_number_of_pid((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline struct lineage *scope_lineage(struct task_struct *leader) {
    return bpf_task_storage_get(&lineages, leader, NULL, 0);
}

VERIFIED_ONCE bool scope_has_cgroup(__u64 address) {
    struct cgroup *cgroup = (struct cgroup *)address;

    for (int i = 0; i < MAX_CGROUP_LEVEL && cgroup; i++) {
        __u64 id = BPF_CORE_READ(cgroup, kn, id);

        if (bpf_map_lookup_elem(&scope_cgroups, &id))
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

static __always_inline bool scope_admits(struct task_struct *task, const struct lineage *lineage) {
    if (scope_by_lineage && lineage && lineage->in_scope)
        return true;
    return scope_by_cgroup ? scope_has_cgroup((__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp)) : !scope_by_lineage;
}

static __always_inline struct cgroups cgroups_of(struct task_struct *task) {
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    struct cgroups cgroups = {BPF_CORE_READ(set, dfl_cgrp, kn, id)};
    struct cgroup_subsys_state *pids = NULL;

    if (bpf_core_enum_value_exists(enum cgroup_subsys_id, pids_cgrp_id))
        bpf_probe_read_kernel(&pids, sizeof(void *),
                              (void *)set + bpf_core_field_offset(set->subsys) +
                                  bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id) * sizeof(void *));
    struct cgroup *cgroup = pids ? BPF_CORE_READ(pids, cgroup) : NULL;
    if (cgroup && BPF_CORE_READ(cgroup, root, hierarchy_id))
        cgroups.legacy = BPF_CORE_READ(cgroup, kn, id);
    return cgroups;
}

/* Starts a record with no more than the task's numbers, unless it is outside the scope. */
static __always_inline enum verdict admit(struct task_struct *task, __u64 time_ns, struct record *record) {
    struct task_struct *leader = task->group_leader;
    struct lineage *lineage = scope_lineage(leader);
    __u32 pid = scope_admits(task, lineage) ? scope_number(leader) : -1;

    if (pid == -1 || (!pid && pid_namespace_inode != INITIAL_PID_NAMESPACE_INODE))
        return VERDICT_OUTSIDE;
    __builtin_memset(record, 0, sizeof *record);
    record->pid = pid;
    record->tid = task->pid == task->tgid ? pid : scope_number(task);
    record->time_ns = time_ns;
    record->start_time_ns = leader->start_boottime;
    struct cgroups cgroups = record->cgroups = cgroups_of(task); /* Linux 6.1 takes a key only from the stack */
    if (lineage)
        __builtin_memcpy(record->commands, lineage->commands, sizeof record->commands);
    if (!has_rules)
        return VERDICT_ADMITTED;
    const __u32 *verdict = bpf_map_lookup_elem(&verdicts, &cgroups);
    return verdict ? *verdict : VERDICT_UNKNOWN;
}
