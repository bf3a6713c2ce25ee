/*
 * Which bytes of the current thread are live stack.
 *
 * Copying costs by the byte, so the top of each stack is found as exactly as it can be: from the goroutine, the
 * signal stack, the kernel's note of the main stack, or the thread pointer, which C libraries put just above a
 * thread's stack. Only a stack that is none of these, a coroutine's, is bounded by its mapping.
 */
#pragma once

#include "machine_x86_64.h"

__u32 stack_limit_bytes;

/* The start of Go's `g`, the same in every release with a register ABI. */
struct goroutine {
    __u64 low, high, guards[2], panic, defer, machine, saved_sp, saved_pc;
};

enum {
    GO_MACHINE_FIRST_WORD = 16, /* `m.curg` moves between releases, within these words */
    GO_MACHINE_WORDS = 12,
    GO_UNKNOWN_DEPTH_BYTES = 32 * 1024,
    COROUTINE_BYTES = 128 * 1024,
};

struct go_thread {
    __u64 system_low, system_high; /* the scheduler's stack, g0 */
    struct goroutine user;         /* zero if the thread has none */
    bool switched;                 /* the thread has left the goroutine, and saved its place */
};

static __always_inline __u64 read_word(__u64 address) {
    __u64 word;

    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

/* A read that faults is slow, and most threads keep no pointer at all where Go keeps one. */
static __always_inline bool read_goroutine(__u64 address, struct goroutine *goroutine) {
    return address >= 1 << 16 && address < 1ULL << 47 && address % 8 == 0 &&
           bpf_probe_read_user(goroutine, sizeof *goroutine, (void *)address) == 0 &&
           goroutine->low < goroutine->high && goroutine->machine >= 1 << 16;
}

VERIFIED_ONCE bool find_go_thread(__u64 current, struct go_thread *go) {
    struct goroutine other;

    if (!go || !read_goroutine(current, &other))
        return false;
    __u64 machine = other.machine;
    __u64 system = read_word(machine);
    if (!read_goroutine(system, &other) || other.machine != machine)
        return false;
    go->system_low = other.low;
    go->system_high = other.high;
    for (int i = GO_MACHINE_FIRST_WORD; i < GO_MACHINE_FIRST_WORD + GO_MACHINE_WORDS; i++) {
        __u64 candidate = read_word(machine + i * sizeof(__u64));
        if (candidate != system && read_goroutine(candidate, &other) && other.machine == machine) {
            go->user = other;
            go->switched = candidate != current;
            break;
        }
    }
    return true;
}

static long note_mapping_end(struct task_struct *task, struct vm_area_struct *mapping, __u64 *end) {
    *end = mapping->vm_end;
    return 0;
}

static __always_inline __u64 find_stack_top(struct task_struct *task, const struct go_thread *go, __u64 sp,
                                            __u64 start_stack) {
    __u64 thread_pointer = machine_thread_pointer(task);
    __u64 end = sp + COROUTINE_BYTES;

    if (sp >= go->user.low && sp <= go->user.high)
        return go->user.high;
    if (start_stack - sp <= stack_limit_bytes)
        return start_stack + sizeof(__u64);
    if (thread_pointer - sp <= stack_limit_bytes)
        return thread_pointer;
    if (sp >= go->system_low && sp <= go->system_high)
        return go->system_high;
    bpf_find_vma(task, sp, note_mapping_end, &end, 0);
    return end;
}

/* The stack pointer that the outermost signal on the alternate stack interrupted, or 0. */
VERIFIED_ONCE __u64 find_interrupted_sp(__u64 base, __u64 size, __u64 sp) {
    __u64 context = (base + size) & -(__u64)SIGNAL_FRAME_ALIGNMENT;

    for (int i = 0; i < MAX_SIGNAL_FRAME_BYTES / SIGNAL_FRAME_ALIGNMENT && context > sp; i++) {
        context -= SIGNAL_FRAME_ALIGNMENT;
        if (read_word(context + UCONTEXT_STACK_BASE) == base && read_word(context + UCONTEXT_STACK_SIZE) == size)
            return read_word(context + UCONTEXT_SP);
    }
    return 0;
}

static __always_inline void set_region(struct record *record, int index, __u64 sp, __u64 top) {
    __u64 size = top - sp + RED_ZONE_BYTES;

    if (size > stack_limit_bytes) {
        size = stack_limit_bytes;
        record->flags |= RECORD_STACK_CUT;
    }
    record->regions[index] = (struct stack_region){sp - RED_ZONE_BYTES, size};
}

static __always_inline void find_regions_of(struct task_struct *task, struct record *record) {
    __u64 sp = record->registers[R_SP];
    __u64 signal_base = task->sas_ss_sp;
    __u64 signal_size = task->sas_ss_size;
    struct go_thread go = {};

    find_go_thread(read_word(machine_goroutine_slot(task)), &go);
    if (sp - signal_base < signal_size) {
        set_region(record, REGION_SIGNAL, sp, signal_base + signal_size);
        sp = find_interrupted_sp(signal_base, signal_size, sp);
        if (!sp)
            return;
    }
    set_region(record, REGION_MAIN, sp, find_stack_top(task, &go, sp, record->start_stack));

    if (!go.user.high || (sp >= go.user.low && sp <= go.user.high))
        return;
    if (go.switched && go.user.saved_sp >= go.user.low && go.user.saved_sp < go.user.high) {
        record->flags |= RECORD_GOROUTINE;
        record->goroutine.sp = go.user.saved_sp;
        record->goroutine.pc = go.user.saved_pc;
        set_region(record, REGION_GOROUTINE, go.user.saved_sp, go.user.high);
    } else {
        /* A call into the vDSO borrows the system stack and saves no place. */
        __u64 low = go.user.high - GO_UNKNOWN_DEPTH_BYTES;
        set_region(record, REGION_GOROUTINE, (low > go.user.low ? low : go.user.low) + RED_ZONE_BYTES, go.user.high);
    }
}

VERIFIED_ONCE int find_regions(struct record *record) {
    if (record)
        find_regions_of(bpf_get_current_task_btf(), record);
    return 0;
}
