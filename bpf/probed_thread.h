/* What is kept of a thread from one hit of a uprobe to the next. Every hit looks it up, so it is all in one place. */
#pragma once

#include "tlab.h"

/* Where a thread stood at its last hit. The kernel's own notes are missing just after one. */
struct probe_hit {
    __u64 pc;
    __u64 sp;
    __u64 return_address; /* if the kernel is about to replace it */
};

/* To a native allocator. */
struct call {
    __u64 pc;
    __u64 sp;             /* 0 for none */
    __u64 return_address; /* for `live`, 0 if a return probe has replaced it */
    __u64 size_bytes;
    __u64 slack_bytes; /* that an inner call may ask for beyond that */
    __u64 result;      /* where the block's address is put, if it is not returned */
    __u64 sample_ns;   /* if it was sampled */
};

struct probed_thread {
    struct probe_hit hit;
    __u64 exit_pc; /* of its last hit with ROLE_EXIT */
    __u64 jiffies; /* when the next was read */
    __u64 rough_ns;
    __u64 epoch_ns; /* of the sampler that the next two are for */
    __u64 cost_ns;
    struct call outer;
    struct tlab tlab;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct probed_thread);
} probed_threads SEC(".maps");

/* The time, up to a tick of the kernel's ago. Reading the clock would be a good part of what a hit costs. */
static __always_inline __u64 probed_thread_rough_ns(struct probed_thread *thread) {
    __u64 jiffies = bpf_jiffies64();

    if (thread->jiffies != jiffies) {
        thread->jiffies = jiffies;
        thread->rough_ns = now_ns();
    }
    return thread->rough_ns;
}
