/* A thread that is in the middle of a uprobe has been tampered with. These put its sample right. */
#pragma once

#include "regions.h"

enum {
    MAX_HIJACKED_RETURNS = 4,
    TRAMPOLINE_STACK_BYTES = 32,
};

/* Where a thread stood at its last hit. The kernel's own notes are missing just after one. */
struct probe_hit {
    __u64 pc;
    __u64 sp;
    __u64 return_address; /* if the kernel is about to replace it */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct probe_hit);
} probe_hits SEC(".maps");

static __always_inline void uprobed_note_hit(struct task_struct *task, struct probe_hit hit) {
    struct probe_hit *last = bpf_task_storage_get(&probe_hits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (last)
        *last = hit;
}

static __always_inline struct probe_hit *last_hit(struct task_struct *task) {
    return bpf_core_field_exists(task->utask) && task->utask ? bpf_task_storage_get(&probe_hits, task, NULL, 0) : NULL;
}

/* The kernel runs a probed instruction, and the return from a probed call, in a page of its own. */
static __always_inline void uprobed_fix_registers(struct task_struct *task, struct record *record) {
    const struct probe_hit *hit = last_hit(task);
    __u64 *registers = record->registers;

    if (!hit)
        return;
    /* An emulated push moves the stack pointer before the program counter. */
    if (registers[R_PC] == hit->pc && registers[R_SP] + sizeof(__u64) == hit->sp)
        registers[R_SP] = hit->sp;
    const struct return_instance *innermost = task->utask->return_instances;
    const struct xol_area *page = task->mm->uprobes_state.xol_area;
    if (!page || registers[R_PC] - page->vaddr >= PAGE_BYTES)
        return;
    if (task->utask->active_uprobe) {
        registers[R_PC] = task->utask->vaddr;
    } else if (innermost && innermost->stack + sizeof(__u64) - registers[R_SP] <= TRAMPOLINE_STACK_BYTES) {
        registers[R_PC] = innermost->orig_ret_vaddr;
        registers[R_SP] = innermost->stack + sizeof(__u64);
        record->flags &= ~RECORD_SYSCALL;
    } else if (hit->sp - registers[R_SP] <= TRAMPOLINE_STACK_BYTES) {
        registers[R_PC] = hit->pc;
        registers[R_SP] = hit->sp;
        record->flags &= ~RECORD_SYSCALL;
    }
}

static __always_inline void put_return_address(struct bpf_dynptr *slot, __u32 offset, const struct stack_region *region,
                                               __u64 place, __u64 address) {
    if (place - region->start < region->size_bytes)
        bpf_dynptr_write(slot, offset + (place - region->start), &address, sizeof address, 0);
}

/* Puts the true return addresses into the copy of the main region, which is at `offset` in the slot. */
static __always_inline void uprobed_fix_stack(struct task_struct *task, struct bpf_dynptr *slot, __u32 offset,
                                              const struct record *record) {
    const struct stack_region *region = &record->regions[REGION_MAIN];
    const struct probe_hit *hit = last_hit(task);

    if (!hit)
        return;
    if (hit->return_address && record->registers[R_PC] == hit->pc && record->registers[R_SP] == hit->sp &&
        read_word(hit->sp) == task->mm->uprobes_state.xol_area->vaddr)
        put_return_address(slot, offset, region, hit->sp, hit->return_address);
    const struct return_instance *instance = task->utask->return_instances;
    for (int i = 0; i < MAX_HIJACKED_RETURNS && instance; i++, instance = instance->next)
        put_return_address(slot, offset, region, instance->stack, instance->orig_ret_vaddr);
}
