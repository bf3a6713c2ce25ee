/* The general registers, numbered as in DWARF. */
#pragma once

enum {
    R_AX,
    R_DX,
    R_CX,
    R_BX,
    R_SI,
    R_DI,
    R_FP,
    R_SP,
    R_8,
    R_9,
    R_10,
    R_11,
    R_12,
    R_13,
    R_14,
    R_15,
    R_PC,
    N_REGISTERS,
};

/* The kernel's. */
#define BREAKPOINT_ENTRY "asm_exc_int3"
#define REMOTE_CALL_ENTRY "asm_sysvec_call_function"

enum {
    SYSCALL_BYTES = 2,
    /* Those that a call need not preserve, as bits. */
    SCRATCH_REGISTERS =
        1 << R_AX | 1 << R_DX | 1 << R_CX | 1 << R_SI | 1 << R_DI | 1 << R_8 | 1 << R_9 | 1 << R_10 | 1 << R_11,
    RED_ZONE_BYTES = 128, /* a leaf function may keep data this far below the stack pointer */

    MAX_SIGNAL_FRAME_BYTES = 12 * 1024, /* with every extended register, AMX included */
    SIGNAL_FRAME_ALIGNMENT = 64,
    /* Offsets in the ucontext_t that the kernel pushes for a signal handler. */
    UCONTEXT_STACK_BASE = 16,
    UCONTEXT_STACK_SIZE = 32,
    UCONTEXT_REGISTERS = 40,
    UCONTEXT_SP = 160,
};
