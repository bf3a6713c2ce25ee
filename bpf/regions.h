/*
 * Which bytes of a thread are live stack. BPF finds them for a thread that runs, and the daemon for one that does not.
 * Each defines memory_read and memory_find_end before it includes this, and `memory` is for those.
 *
 * Copying costs by the byte, so the top of each stack is found as exactly as it can be: from the goroutine, the
 * signal stack, the kernel's note of the main stack, or the thread pointer, which C libraries put just above a
 * thread's stack. Only a stack that is none of these, a coroutine's, is bounded by its mapping.
 */
#pragma once

#include "look.h"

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

static __always_inline __u64 load_word(__u64 memory, __u64 address) {
    __u64 word = 0;

    memory_read(memory, address, &word, sizeof word);
    return word;
}

/* A read that faults is slow, and most threads keep no pointer at all where Go keeps one. */
static __always_inline bool read_goroutine(__u64 memory, __u64 address, struct goroutine *goroutine) {
    return address >= 1 << 16 && address < 1ULL << 47 && address % 8 == 0 &&
           memory_read(memory, address, goroutine, sizeof *goroutine) && goroutine->low < goroutine->high &&
           goroutine->machine >= 1 << 16;
}

VERIFIED_ONCE bool find_go_thread(__u64 memory, __u64 current, struct go_thread *go) {
    struct goroutine other;

    if (!go || !read_goroutine(memory, current, &other))
        return false;
    __u64 machine = other.machine;
    __u64 system = load_word(memory, machine);
    if (!read_goroutine(memory, system, &other) || other.machine != machine)
        return false;
    go->system_low = other.low;
    go->system_high = other.high;
    for (int i = GO_MACHINE_FIRST_WORD; i < GO_MACHINE_FIRST_WORD + GO_MACHINE_WORDS; i++) {
        __u64 candidate = load_word(memory, machine + i * sizeof(__u64));
        if (candidate != system && read_goroutine(memory, candidate, &other) && other.machine == machine) {
            go->user = other;
            go->switched = candidate != current;
            break;
        }
    }
    return true;
}

static __always_inline __u64 find_stack_top(__u64 memory, const struct go_thread *go, __u64 sp, __u64 start_stack,
                                            __u64 thread_pointer, __u64 limit_bytes) {
    if (sp >= go->user.low && sp <= go->user.high)
        return go->user.high;
    if (start_stack - sp <= limit_bytes)
        return start_stack + sizeof(__u64);
    if (thread_pointer - sp <= limit_bytes)
        return thread_pointer;
    if (sp >= go->system_low && sp <= go->system_high)
        return go->system_high;
    return memory_find_end(memory, sp, sp + COROUTINE_BYTES);
}

/* The stack pointer that the outermost signal on the alternate stack interrupted, or 0. */
VERIFIED_ONCE __u64 find_interrupted_sp(__u64 memory, __u64 base, __u64 size, __u64 sp) {
    __u64 context = (base + size) & -(__u64)SIGNAL_FRAME_ALIGNMENT;

    for (int i = 0; i < MAX_SIGNAL_FRAME_BYTES / SIGNAL_FRAME_ALIGNMENT && context > sp; i++) {
        context -= SIGNAL_FRAME_ALIGNMENT;
        if (load_word(memory, context + UCONTEXT_STACK_BASE) == base &&
            load_word(memory, context + UCONTEXT_STACK_SIZE) == size)
            return load_word(memory, context + UCONTEXT_SP);
    }
    return 0;
}

static __always_inline void set_region(struct record *record, __u64 limit_bytes, int index, __u64 sp, __u64 top) {
    __u64 size = top - sp + RED_ZONE_BYTES;

    if (size > limit_bytes) {
        size = limit_bytes;
        record->flags |= RECORD_STACK_CUT;
    }
    record->regions[index] = (struct stack_region){sp - RED_ZONE_BYTES, size};
}

static __always_inline void regions_find(__u64 memory, struct stack_hints hints, __u64 limit_bytes,
                                         struct record *record) {
    __u64 sp = record->registers[R_SP];
    __u64 signal_base = hints.signal_base;
    __u64 signal_size = hints.signal_size;
    struct go_thread go = {};

    find_go_thread(memory, load_word(memory, hints.goroutine_slot), &go);
    if (sp - signal_base < signal_size) {
        set_region(record, limit_bytes, REGION_SIGNAL, sp, signal_base + signal_size);
        sp = find_interrupted_sp(memory, signal_base, signal_size, sp);
        if (!sp)
            return;
    }
    set_region(record, limit_bytes, REGION_MAIN, sp,
               find_stack_top(memory, &go, sp, record->start_stack, hints.thread_pointer, limit_bytes));

    if (!go.user.high || (sp >= go.user.low && sp <= go.user.high))
        return;
    if (go.switched && go.user.saved_sp >= go.user.low && go.user.saved_sp < go.user.high) {
        record->flags |= RECORD_GOROUTINE;
        record->goroutine.sp = go.user.saved_sp;
        record->goroutine.pc = go.user.saved_pc;
        set_region(record, limit_bytes, REGION_GOROUTINE, go.user.saved_sp, go.user.high);
    } else {
        /* A call into the vDSO borrows the system stack and saves no place. */
        __u64 low = go.user.high - GO_UNKNOWN_DEPTH_BYTES;
        set_region(record, limit_bytes, REGION_GOROUTINE, (low > go.user.low ? low : go.user.low) + RED_ZONE_BYTES,
                   go.user.high);
    }
}
