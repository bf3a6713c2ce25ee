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

struct mm_struct {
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

struct sched_entity {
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
    void *stack;
    unsigned int flags;
    struct sched_entity se;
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
};

#pragma clang attribute pop

/* Keeps the compiler from reasoning about a value, so that the verifier sees the check that follows. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

/* The verifier checks such a function once, not once for each way into it. It takes any pointer for one that may be
 * NULL. */
#define VERIFIED_ONCE __noinline
