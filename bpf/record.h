/* What the BPF programs and the daemon share: the records in the rings, and the values in the maps. */
#pragma once

#include <linux/types.h>

#include "kind_id.h"
#include "registers_x86_64.h"

enum {
    MAX_KERNEL_FRAMES = 127, /* the kernel's own limit, perf_event_max_stack */
    MAX_STACK_BYTES = 1 << 20,
    MAX_CGROUPS = 32,
    MAX_SAMPLERS = 33, /* the one that is always on, and those of requests */
    MAX_COMMANDS = 4,  /* how deep `profctl -- COMMAND` can nest */
    COMM_BYTES = 16,
};

enum {
    FAULTS_A_TRIGGER = 31, /* a prime, so that it keeps in step with no buffer's size */
    FAULT_SLOWDOWN = 5,    /* each CPU samples faults at this part of its rate for time */
};

enum record_type {
    RECORD_SAMPLE,
    /* The others have only a head. */
    RECORD_START,
    RECORD_EXEC,
    RECORD_EXIT,     /* the last thread of a process is exiting. Its weight is the status, as wait(2) gives it. */
    RECORD_GONE,     /* the same, of a process that is excluded */
    RECORD_QUESTION, /* its cgroups need a verdict */
};

enum verdict {
    VERDICT_ADMITTED,
    VERDICT_EXCLUDED, /* by the settings */
    VERDICT_UNKNOWN,  /* whether they exclude it */
    VERDICT_OUTSIDE,  /* of what the daemon is confined to */
};

struct cgroups {
    __u64 unified;
    __u64 legacy; /* in the hierarchy of the `pids` controller, if that is of version 1 */
};

#define NO_ID 0xffffffffU
#define NO_OWNER ((struct owner){NO_ID, NO_ID})

/* The user who may read a task. */
struct owner {
    __u32 uid;
    __u32 gid; /* NO_ID for any */
};

enum record_flags {
    RECORD_USER = 1 << 0,          /* the registers describe a user stack */
    RECORD_SYSCALL = 1 << 1,       /* the instruction pointer is just past a system call */
    RECORD_32_BIT = 1 << 2,        /* the thread runs 32-bit code */
    RECORD_STACK_CUT = 1 << 3,     /* the stack is larger than the limit on a copy */
    RECORD_STACK_DROPPED = 1 << 4, /* the ring had no room for the stack */
    RECORD_GOROUTINE = 1 << 5,     /* `goroutine` is set */
    RECORD_NO_MEMORY = 1 << 6,     /* the task has no address space, or no longer */
};

enum region {
    REGION_MAIN,
    REGION_SIGNAL,    /* an alternate stack, whose handler interrupted the main one */
    REGION_GOROUTINE, /* the one that a Go thread has left for its system stack */
    MAX_REGIONS,
};

struct stack_region {
    __u64 start;
    __u64 size_bytes;
};

/* Followed by n_kernel_frames addresses, leaf first, then by the bytes of each region. */
struct record {
    __u8 type;
    __u8 sampler;
    __u16 flags;
    __u16 kind;
    __u16 n_kernel_frames;
    __u32 pid; /* as the daemon's namespace numbers it */
    __u32 tid;
    __u64 time_ns; /* CLOCK_BOOTTIME */
    __u64 weight;
    __u64 size_bytes;    /* of what was allocated */
    __u64 java_class;    /* the address of its Klass */
    __u64 start_time_ns; /* of the process */
    __u64 exec_id;
    __u64 start_stack; /* where the main thread's stack pointer was at exec */
    struct cgroups cgroups;
    struct owner owner;
    __u32 commands[MAX_COMMANDS];
    char comm[COMM_BYTES];
    char thread[COMM_BYTES];
    __u64 registers[N_REGISTERS];
    /* Where the goroutine stands that a Go thread has left for its system stack. */
    struct {
        __u64 sp;
        __u64 pc;
    } goroutine;
    struct stack_region regions[MAX_REGIONS];
};

#define RECORD_HEAD_BYTES __builtin_offsetof(struct record, registers)

/* What a task inherits from its parent. */
struct lineage {
    __u32 in_scope;               /* it descends from a process that the daemon was confined to */
    __u32 commands[MAX_COMMANDS]; /* the profiled commands that it descends from */
};

struct sampler_settings {
    __u64 period_ns; /* the mean */
    __u64 epoch_ns;  /* when the sampler started */
    __u32 pid;       /* if not 0, it samples only this process */
    __u32 command;   /* if not 0, it samples only this command */
    __u32 uid;       /* if not 0, it samples only what this user owns */
    __u32 kind;

    /* For probes on allocators. */
    __u32 generation; /* an earlier sampler's probes may still be coming off */
    __u64 budget_ns;  /* what they may cost one thread */
    __u64 spent_ns;   /* the most that they have */
    __u64 stopped_ns;
};

/* How far each sampler has accounted for each CPU's time. */
struct account {
    __u64 epoch_ns;
    __u64 clock_ns;
};

enum kernel_counter {
    KERNEL_SAMPLES_TAKEN,
    KERNEL_SAMPLES_LOST,
    KERNEL_BLOCKS_LOST,
    KERNEL_NOTICES_LOST,
    KERNEL_CAPTURE_NS,
    N_KERNEL_COUNTERS,
};
