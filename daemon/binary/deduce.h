/*
 * An unwind rule for code that has none, deduced from its instructions.
 *
 * Whatever a function has done to the stack, it undoes before it returns. So the instructions are followed from the
 * place in question along any path to a return, with registers and stack slots as symbols, and what the return would
 * pop is the rule. A function that never returns is followed from its start to the place instead.
 */
#pragma once

#include <stddef.h>

#include "rule.h"

typedef struct {
    size_t (*read)(void *context, uint64_t address, void *buffer, size_t size); /* returns how much it could */
    void *context;
    uint64_t function_start; /* 0 if unknown */
    unsigned max_instructions;
    bool may_be_v8; /* whose code holds return addresses in registers, and ends in jumps through them */
} Code;

/* `address` is that of the next instruction to run. RULE_NONE if the instructions do not tell. */
Rule deduce_rule(const Code *code, uint64_t address, bool after_call);

/* The same from the function's start alone, for a place in its prologue. */
Rule deduce_rule_from_start(const Code *code, uint64_t address);
