/* A thread that is in the middle of a uprobe has been tampered with. These put its sample right. */
#pragma once

#include "machine_x86_64.h"

enum {
    MAX_HIJACKED_RETURNS = 4,
    TRAMPOLINE_STACK_BYTES = 32,
};

/* The kernel runs a probed instruction, and the return from a probed call, in a page of its own. */
static __always_inline void uprobed_fix_registers(struct task_struct *task, struct record *record) {
    if (!bpf_core_field_exists(task->utask) || !task->utask)
        return;
    const struct return_instance *innermost = task->utask->return_instances;
    const struct xol_area *page = task->mm->uprobes_state.xol_area;
    if (!page || record->registers[R_PC] - page->vaddr >= PAGE_BYTES)
        return;
    if (task->utask->active_uprobe) {
        record->registers[R_PC] = task->utask->vaddr;
    } else if (innermost && innermost->stack + sizeof(__u64) - record->registers[R_SP] <= TRAMPOLINE_STACK_BYTES) {
        record->registers[R_PC] = innermost->orig_ret_vaddr;
        record->registers[R_SP] = innermost->stack + sizeof(__u64);
        record->flags &= ~RECORD_SYSCALL;
    }
}

/* Puts the true return addresses into the copy of a region, which is at `offset` in the slot. */
static __always_inline void uprobed_fix_stack(struct task_struct *task, struct bpf_dynptr *slot, __u32 offset,
                                              const struct stack_region *region) {
    if (!bpf_core_field_exists(task->utask) || !task->utask)
        return;
    const struct return_instance *instance = task->utask->return_instances;
    for (int i = 0; i < MAX_HIJACKED_RETURNS && instance; i++, instance = instance->next) {
        __u64 within = instance->stack - region->start;
        __u64 address = instance->orig_ret_vaddr;

        if (within < region->size_bytes)
            bpf_dynptr_write(slot, offset + within, &address, sizeof address, 0);
    }
}
