/* How to get from one place in code to its caller's registers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "registers_x86_64.h"

typedef enum {
    RULE_NONE,    /* nothing is known */
    RULE_ROOT,    /* there is no caller */
    RULE_OFFSETS, /* a Rule says it all */
    RULE_FULL,    /* it takes a FullRule */
    RULE_HELD,    /* the return address is in `cfa_register`, and the offset is from the stack pointer */
} RuleKind;

typedef enum {
    RULE_SIGNAL = 1 << 0,     /* the caller was interrupted: its address is no return address */
    RULE_DEDUCED = 1 << 1,    /* from the instructions, so the return address needs a check */
    RULE_AFTER_CALL = 1 << 2, /* a call instruction ends here */
    RULE_TRAMPOLINE = 1 << 3, /* a return to the start of a function, which is how a coroutine's stack begins */
    RULE_GO_SWITCH = 1 << 4,  /* a Go function that moves to the system stack */
    RULE_GO_GROW = 1 << 5,    /* Go's morestack, whose caller is where the goroutine stands */
    RULE_SIGRETURN = 1 << 6,  /* a signal handler returns here, and the kernel's context is on top of the stack */
    RULE_UNNAMED = 1 << 7,    /* the frame has no name, which a walk learns here without a look at it */
} RuleFlags;

enum {
    N_PRESERVED = 6
};

/* The registers that a function must preserve. */
static const uint8_t PRESERVED[N_PRESERVED] = {R_BX, R_FP, R_12, R_13, R_14, R_15};

/* The order in which the kernel saves registers for a signal handler. */
static const uint8_t UCONTEXT_ORDER[N_REGISTERS] = {R_8,  R_9,  R_10, R_11, R_12, R_13, R_14, R_15, R_DI,
                                                    R_SI, R_FP, R_BX, R_DX, R_AX, R_CX, R_SP, R_PC};

/* The usual case. The frame's address (CFA) is a register plus an offset, and the return address lies just below it. */
typedef struct {
    int32_t cfa_offset;
    uint8_t cfa_register;
    uint8_t flags;
    int8_t saved[N_PRESERVED]; /* in words from the CFA; 0 if the register is unchanged */
    uint8_t kind;
    bool builds_frame; /* for its caller, which has none yet */
} Rule;

typedef enum {
    PLACE_SAME,
    PLACE_UNDEFINED,
    PLACE_AT_OFFSET, /* from the CFA */
    PLACE_IS_OFFSET,
    PLACE_IN_REGISTER, /* plus the offset */
    PLACE_AT_EXPRESSION,
    PLACE_IS_EXPRESSION,
} PlaceKind;

typedef struct {
    uint8_t kind;
    uint8_t source; /* the register */
    uint16_t expression_bytes;
    int32_t offset; /* for an expression, where it starts in `expressions` */
} Place;

enum {
    MAX_EXPRESSION_BYTES = 160 /* in one rule; the longest known, of the signal trampoline, has about 60 */
};

/* Anything that DWARF can say. */
typedef struct {
    Place cfa;
    Place registers[N_REGISTERS];
    uint8_t expressions[MAX_EXPRESSION_BYTES];
} FullRule;

/* For a function with the usual frame, once that is set up. */
static inline Rule rule_for_frame_pointer(uint8_t flags) {
    return (Rule){.kind = RULE_OFFSETS, .flags = flags, .cfa_register = R_FP, .cfa_offset = 16, .saved = {0, -2}};
}
