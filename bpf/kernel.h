/* The kernel's structures, with only the fields that are used. libbpf finds their offsets at load time. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_KTHREAD 0x00200000
#define STATE_UNINTERRUPTIBLE 0x002
#define STATE_NO_LOAD 0x400

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, sp;
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct xol_area {
    unsigned long vaddr;
};

struct uprobes_state {
    struct xol_area *xol_area;
};

struct return_instance {
    unsigned long stack;
    unsigned long orig_ret_vaddr;
    struct return_instance *next;
};

struct uprobe_task {
    unsigned long vaddr;
    struct uprobe *active_uprobe;
    struct return_instance *return_instances;
};

typedef struct {
    __u32 val;
} kuid_t, kgid_t;

struct user_namespace {
    struct user_namespace *parent;
    int level;
    kuid_t owner;
};

struct cred {
    kuid_t uid, euid, suid;
    kgid_t gid, egid, sgid;
    struct {
        __u64 bits;
    } cap_permitted;
    struct user_namespace *user_ns;
};

enum task_dumpable {
    TASK_DUMPABLE_OFF
};

/* Where newer kernels keep what older ones have in mm_struct. */
struct task_exec_state {
    enum task_dumpable dumpable;
    struct user_namespace *user_ns;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup_root {
    int hierarchy_id;
};

enum cgroup_subsys_id {
    pids_cgrp_id
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct mm_struct___bitmap {
    struct {
        unsigned long bits;
    } flags;
};

struct mm_struct {
    unsigned long flags;
    struct user_namespace *user_ns;
    struct uprobes_state uprobes_state;
    unsigned long start_code;
    unsigned long start_stack;
};

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_end;
};

struct rq {
    __u64 prev_steal_time_rq;
};

struct cfs_rq {
    struct rq *rq;
};

struct sched_info {
    __u64 last_arrival;
    __u64 last_queued;
};

struct thread_info {
    __u32 cpu;
};

struct sched_entity {
    __u64 sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct thread_struct {
    unsigned long fsbase;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned int __state;
    int on_cpu;
    unsigned in_iowait : 1;
    unsigned long nvcsw, nivcsw;
    void *stack;
    unsigned int flags;
    struct sched_entity se;
    struct sched_info sched_info;
    struct mm_struct *mm;
    int pid;
    int tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    __u64 start_boottime;
    char comm[16];
    struct signal_struct *signal;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    __u64 self_exec_id;
    struct uprobe_task *utask;
    struct thread_struct thread;
    int exit_code;
    const struct cred *real_cred;
    struct css_set *cgroups;
    struct task_exec_state *exec_state;
};

struct bpf_iter_meta {
    struct seq_file *seq;
    __u64 seq_num;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

/* Keeps the compiler from reasoning about a value, so that the verifier sees the check that follows. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

/* The verifier checks such a function once, not once for each way into it. It takes any pointer for one that may be
 * NULL. */
#define VERIFIED_ONCE __noinline

/*
 * Pointers are followed with BPF_CORE_READ, unless much is read through them. For each one that is loaded directly, the
 * verifier searches all the kernel's types several times, which would double the time that the daemon takes to start.
 */
#define mm_of(task) BPF_CORE_READ(task, mm)

/* The clock that records carry. It goes on while the machine is suspended, and is never set. */
#define now_ns bpf_ktime_get_boot_ns
