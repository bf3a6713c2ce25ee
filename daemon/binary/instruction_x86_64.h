/* The shape of an x86-64 instruction: its length and operands, but not its meaning. */
#pragma once

#include "cursor.h"

enum {
    MAX_INSTRUCTION_BYTES = 15,
    MAX_CALL_BYTES = 8,
    ESCAPE_0F = 0x100,    /* added to an opcode that follows 0F */
    OPCODE_OTHER = 0x200, /* of the vector maps */
    NO_REGISTER = 0xff,
};

typedef struct {
    uint8_t length;
    uint16_t opcode;
    bool is_wide;
    bool in_memory; /* the r/m operand */
    bool has_index;
    uint8_t extension; /* the reg field as part of the opcode */
    uint8_t reg;       /* the reg field, or the opcode's low bits, as a register in DWARF's numbering */
    uint8_t rm;        /* the r/m register, or the base of its address */
    int32_t displacement;
    int64_t immediate;
} Instruction;

bool instruction_decode(Cursor bytes, Instruction *instruction);

/* Whether a call ends with the last of these bytes. */
bool instruction_ends_in_call(const uint8_t *bytes, size_t size);

/* The slot that a PLT stub, which is at `address`, jumps through. 0 if it has none. */
uint64_t instruction_plt_slot(Cursor bytes, uint64_t address);

/* Whether the bytes start with the system call that returns from a signal handler. */
bool instruction_is_sigreturn(const uint8_t *bytes, size_t size);
