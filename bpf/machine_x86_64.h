/* What the capture routine needs to know of the processor. */
#pragma once

#include "kernel.h"
#include "record.h"

enum {
    PAGE_BYTES = 4096,
    KERNEL_STACK_BYTES = 4 * PAGE_BYTES,
    USER_CODE_SEGMENT_64 = 0x33,
};

/* The layout of the kernel's pt_regs, which is ABI, and of a perf_event program's context. */
struct machine_registers {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp, ss;
};

/* A thread at a function's entry, or just back from it. */
struct machine_call {
    __u64 pc, sp, result;
    __u64 arguments[5];
};

static __always_inline struct machine_call machine_read_call(const struct machine_registers *context) {
    return (struct machine_call){
        context->ip, context->sp, context->ax, {context->di, context->si, context->dx, context->cx, context->r8}};
}

static __always_inline bool machine_in_kernel(const struct machine_registers *context) {
    return (context->cs & 3) == 0;
}

static __always_inline bool machine_on_interrupt_stack(const struct machine_registers *context,
                                                       struct task_struct *task) {
    return context->sp - (__u64)BPF_CORE_READ(task, stack) >= KERNEL_STACK_BYTES;
}

static __always_inline __u64 machine_thread_pointer(struct task_struct *task) {
    return task->thread.fsbase;
}

static __always_inline void machine_save_registers(struct task_struct *task, struct record *record) {
    const struct pt_regs *from = (const struct pt_regs *)bpf_task_pt_regs(task);
    __u64 *to = record->registers;
    __u16 code_segment = 0;

    to[R_AX] = from->ax;
    to[R_DX] = from->dx;
    to[R_CX] = from->cx;
    to[R_BX] = from->bx;
    to[R_SI] = from->si;
    to[R_DI] = from->di;
    to[R_FP] = from->bp;
    to[R_SP] = from->sp;
    to[R_8] = from->r8;
    to[R_9] = from->r9;
    to[R_10] = from->r10;
    to[R_11] = from->r11;
    to[R_12] = from->r12;
    to[R_13] = from->r13;
    to[R_14] = from->r14;
    to[R_15] = from->r15;
    to[R_PC] = from->ip;
    if ((long)from->orig_ax >= 0)
        record->flags |= RECORD_SYSCALL;
    /* By offset, since the field's type differs between kernels. */
    bpf_probe_read_kernel(&code_segment, sizeof code_segment, &((const struct machine_registers *)from)->cs);
    if (code_segment != USER_CODE_SEGMENT_64)
        record->flags |= RECORD_32_BIT;
}

static __always_inline __s64 machine_syscall(struct task_struct *task) {
    return (__s64)((const struct pt_regs *)bpf_task_pt_regs(task))->orig_ax;
}

/* Go keeps the running goroutine in the word below the thread pointer. */
static __always_inline __u64 machine_goroutine_slot(struct task_struct *task) {
    return machine_thread_pointer(task) - sizeof(__u64);
}
