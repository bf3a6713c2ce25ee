#include "entry_point.h"

#include "instruction_x86_64.h"
#include "registers_x86_64.h"

enum {
    MAX_SKIPPED = 8,
    ARGUMENTS = 1 << R_DI | 1 << R_SI | 1 << R_DX | 1 << R_CX | 1 << R_8 | 1 << R_SP,
};

const uint8_t IDLE_FUNCTIONS[2][IDLE_FUNCTION_BYTES] = {
    {0x55, 0x5d, 0xc3}, /* push rbp; pop rbp; ret */
    {0x31, 0xc0, 0xc3}, /* xor eax, eax; ret */
};

static bool is_emulated(const Instruction *instruction) {
    uint16_t opcode = instruction->opcode;

    return (opcode & ~7) == 0x50 || (opcode & ~0xf) == 0x70 || (opcode & ~0xf) == ESCAPE_0F + 0x80 || opcode == 0xe8 ||
           opcode == 0xe9 || opcode == 0xeb;
}

static bool spares_arguments(const Instruction *instruction) {
    switch (instruction->opcode) {
    case ESCAPE_0F + 0x1e: /* endbr64 */
    case 0x38 ... 0x3d:    /* cmp */
    case 0x84 ... 0x85:    /* test */
        return true;
    case 0x80 ... 0x83:
        return instruction->extension == 7;
    case 0x8b: /* mov and lea */
    case 0x8d:
        return !(ARGUMENTS & 1 << instruction->reg);
    case 0x89:
        return !instruction->in_memory && !(ARGUMENTS & 1 << instruction->rm);
    default:
        return false;
    }
}

EntryPoint entry_point_choose(Cursor code) {
    Instruction instruction;

    for (int i = 0; i < MAX_SKIPPED &&
                    instruction_decode(cursor_make(code.data + code.position, cursor_left(&code)), &instruction);
         i++) {
        if (is_emulated(&instruction))
            return (EntryPoint){code.position, false};
        if (!spares_arguments(&instruction))
            break;
        cursor_take(&code, instruction.length);
    }
    return (EntryPoint){0, true};
}
