/* What BPF tells the daemon of threads that it asks about, running or not. */
#pragma once

#include "record.h"

/* One thread of a roll call. An entry with no `tid` is followed by the head of a record, for the process of the next.
 */
struct roll_entry {
    __u32 tid;
    __u32 inner_tid; /* as its own process knows it */
    __u64 mark;      /* 0 on a CPU. Otherwise it stays the same until the thread wakes, and then until it runs. */
};

enum task_state {
    TASK_ON_CPU,
    TASK_DISPLACED, /* from its CPU, by the daemon */
    TASK_RUNNABLE,
    TASK_ASLEEP,
    TASK_UNINTERRUPTIBLE,
    TASK_IN_IO,
};

/* Where the kernel knows a thread's stacks to be. */
struct stack_hints {
    __u64 thread_pointer;
    __u64 goroutine_slot;
    __u64 signal_base;
    __u64 signal_size;
};

/* Followed by a record with its kernel frames. A stillness is 0 on a CPU, and otherwise changes when the thread runs.
 */
struct look {
    __u64 first_stillness; /* when the look began */
    __u64 stillness;       /* when the registers were read */
    __u64 mark;            /* as in a roll call, or 0 if the state is of a moment ago */
    __u64 cpu_ns;
    __s64 syscall; /* negative outside one */
    __u32 state;
    __u32 cpu;
    struct stack_hints hints;
};
