/* A thread that is in the middle of a uprobe has been tampered with. These put its sample right. */
#pragma once

#include "probed_thread.h"
#include "user_memory.h"

enum {
    MAX_HIJACKED_RETURNS = 4,
    TRAMPOLINE_STACK_BYTES = 32,
};

static __always_inline struct probed_thread *probed_thread_of(struct task_struct *task) {
    return bpf_core_field_exists(task->utask) && BPF_CORE_READ(task, utask)
               ? bpf_task_storage_get(&probed_threads, task, NULL, 0)
               : NULL;
}

/* The kernel runs a probed instruction, and the return from a probed call, in a page of its own. 0 if it has none. */
static __always_inline __u64 own_page(struct task_struct *task) {
    const struct xol_area *page = BPF_CORE_READ(task, mm, uprobes_state.xol_area);

    return page ? BPF_CORE_READ(page, vaddr) : 0;
}

static __always_inline void uprobed_fix_registers(struct task_struct *task, struct record *record) {
    const struct probed_thread *thread = probed_thread_of(task);
    __u64 *registers = record->registers;

    if (!thread)
        return;
    const struct probe_hit *hit = &thread->hit;
    /* The trap leaves the program counter past a return instruction, where other code or none follows. */
    if (registers[R_PC] == thread->exit_pc + 1 && registers[R_SP] == thread->outer.sp)
        registers[R_PC] = thread->exit_pc;
    /* An emulated push moves the stack pointer before the program counter. */
    if (registers[R_PC] == hit->pc && registers[R_SP] + sizeof(__u64) == hit->sp)
        registers[R_SP] = hit->sp;
    __u64 page = own_page(task);
    if (!page || registers[R_PC] - page >= PAGE_BYTES)
        return;
    const struct return_instance *innermost = BPF_CORE_READ(task, utask, return_instances);
    __u64 returned_sp = innermost ? BPF_CORE_READ(innermost, stack) + sizeof(__u64) : 0;
    if (BPF_CORE_READ(task, utask, active_uprobe)) {
        registers[R_PC] = BPF_CORE_READ(task, utask, vaddr);
    } else if (innermost && returned_sp - registers[R_SP] <= TRAMPOLINE_STACK_BYTES) {
        registers[R_PC] = BPF_CORE_READ(innermost, orig_ret_vaddr);
        registers[R_SP] = returned_sp;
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
    const struct probed_thread *thread = probed_thread_of(task);

    if (!thread)
        return;
    const struct probe_hit *hit = &thread->hit;
    if (hit->return_address && record->registers[R_PC] == hit->pc && record->registers[R_SP] == hit->sp &&
        read_word(hit->sp) == own_page(task))
        put_return_address(slot, offset, region, hit->sp, hit->return_address);
    const struct return_instance *instance = BPF_CORE_READ(task, utask, return_instances);
    for (int i = 0; i < MAX_HIJACKED_RETURNS && instance; i++, instance = BPF_CORE_READ(instance, next))
        put_return_address(slot, offset, region, BPF_CORE_READ(instance, stack),
                           BPF_CORE_READ(instance, orig_ret_vaddr));
}
