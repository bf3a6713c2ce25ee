#include "instruction_x86_64.h"

#include "registers_x86_64.h"

/*
 * What follows each opcode, sixteen to a row.
 *   .  nothing        m  ModRM            b  8 bits     M  ModRM and 8 bits      w  16 bits    e  24 bits
 *   z  16 or 32 bits  Z  ModRM and those  d  32 bits    v  16, 32 or 64 bits     a  an address
 *   t  ModRM, and an immediate for TEST   p  it is a prefix                      x  it is invalid
 */
static const char OPERANDS[] = "mmmmbzxxmmmmbzxx"
                               "mmmmbzxxmmmmbzxx"
                               "mmmmbzpxmmmmbzpx"
                               "mmmmbzpxmmmmbzpx"
                               "pppppppppppppppp"
                               "................"
                               "xxxmppppzZbM...."
                               "bbbbbbbbbbbbbbbb"
                               "MZxMmmmmmmmmmmmm"
                               "..........x....."
                               "aaaa....bz......"
                               "bbbbbbbbvvvvvvvv"
                               "MMw.xxMZe.w..bx."
                               "mmmmxxx.mmmmmmmm"
                               "bbbbbbbbddxb...."
                               "p.pp..tt......mm"
                               /* after 0F */
                               "mmmmx.....x.xm.M"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmxxxxmmmmmmmm"
                               "......x.xxxxxxxx"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "MMMMmmm.mmxxmmmm"
                               "dddddddddddddddd"
                               "mmmmmmmmmmmmmmmm"
                               "...mMmxx...mMmmm"
                               "mmmmmmmmmmMmmmmm"
                               "mmMmMMMm........"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm";

static const uint8_t REGISTERS[16] = {R_AX, R_CX, R_DX, R_BX, R_SP, R_FP, R_SI, R_DI,
                                      R_8,  R_9,  R_10, R_11, R_12, R_13, R_14, R_15};

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
};

static uint8_t to_register(unsigned low_bits, bool is_high) {
    return REGISTERS[(low_bits & 7) + (is_high ? 8 : 0)];
}

static void read_modrm(Cursor *bytes, uint8_t rex, Instruction *instruction) {
    uint8_t modrm = cursor_u8(bytes);
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;

    instruction->extension = modrm >> 3 & 7;
    instruction->reg = to_register(instruction->extension, rex & REX_R);
    instruction->in_memory = mode != 3;
    bool has_sib = mode != 3 && base == 4;
    if (has_sib) {
        uint8_t sib = cursor_u8(bytes);

        instruction->has_index = to_register(sib >> 3, rex & REX_X) != R_SP;
        base = sib & 7;
    }
    bool has_no_base = mode == 0 && base == 5;
    instruction->rm = !has_no_base ? to_register(base, rex & REX_B) : has_sib ? NO_REGISTER : R_PC;
    instruction->displacement = (int32_t)cursor_signed(bytes, mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

/* Reads the opcode, with any escape or vector prefix, and returns its letter in OPERANDS. */
static char read_opcode(Cursor *bytes, uint8_t first, Instruction *instruction) {
    bool is_vector = first == 0xc4 || first == 0xc5 || first == 0x62;
    unsigned map = 1;

    if (first != 0x0f && !is_vector) {
        instruction->opcode = first;
        return OPERANDS[first];
    }
    if (is_vector) {
        uint8_t payload = cursor_u8(bytes);

        map = first == 0xc5 ? 1 : payload & 7;
        cursor_take(bytes, first == 0xc5 ? 0 : first == 0xc4 ? 1 : 2);
    }
    uint8_t opcode = cursor_u8(bytes);
    if (!is_vector && (opcode == 0x38 || opcode == 0x3a)) {
        map = opcode == 0x38 ? 2 : 3;
        cursor_u8(bytes);
    }
    instruction->opcode = map == 1 && !is_vector ? ESCAPE_0F + opcode : OPCODE_OTHER;
    if (map != 1)
        return map == 3 ? 'M' : 'm';
    char letter = OPERANDS[ESCAPE_0F + opcode];
    return is_vector && opcode != 0x77 && letter != 'M' ? (char)'m' : letter;
}

static size_t immediate_size(char letter, bool is_short, const Instruction *instruction) {
    size_t usual = is_short && !instruction->is_wide ? 2 : 4;

    switch (letter) {
    case 'b':
    case 'M':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'a':
        return 8;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return instruction->is_wide ? 8 : usual;
    case 't':
        return instruction->extension > 1 ? 0 : instruction->opcode == 0xf6 ? 1 : usual;
    default:
        return 0;
    }
}

bool instruction_decode(Cursor bytes, Instruction *instruction) {
    size_t start = bytes.position;
    bool is_short = false;
    uint8_t rex = 0;
    uint8_t first;

    while (OPERANDS[first = cursor_u8(&bytes)] == 'p') {
        is_short |= first == 0x66;
        rex = first >> 4 == 4 ? first : 0;
    }
    *instruction = (Instruction){.is_wide = rex & REX_W, .reg = to_register(first, rex & REX_B), .rm = NO_REGISTER};
    char letter = read_opcode(&bytes, first, instruction);
    if (letter == 'm' || letter == 'M' || letter == 'Z' || letter == 't')
        read_modrm(&bytes, rex, instruction);
    instruction->immediate = cursor_signed(&bytes, immediate_size(letter, is_short, instruction));
    instruction->length = bytes.position - start;
    return letter != 'x' && !bytes.failed && bytes.position - start <= MAX_INSTRUCTION_BYTES;
}

bool instruction_ends_in_call(const uint8_t *bytes, size_t size) {
    for (size_t length = 2; length <= size; length++) {
        const uint8_t *start = bytes + size - length;
        Instruction call;

        if ((*start == 0xe8 || *start == 0xff) && instruction_decode(cursor_make(start, length), &call) &&
            call.length == length && (*start == 0xe8 || call.extension == 2))
            return true;
    }
    return false;
}

uint64_t instruction_plt_slot(Cursor bytes, uint64_t address) {
    for (Instruction next; instruction_decode(bytes, &next);) {
        cursor_take(&bytes, next.length);
        if (next.opcode == 0xff)
            return next.extension == 4 && next.rm == R_PC ? address + bytes.position + next.displacement : 0;
    }
    return 0;
}

bool instruction_is_sigreturn(const uint8_t *bytes, size_t size) {
    enum {
        SYS_RT_SIGRETURN = 15
    };
    Instruction move, call;

    return instruction_decode(cursor_make(bytes, size), &move) && move.immediate == SYS_RT_SIGRETURN &&
           ((move.opcode == 0xb8 && move.reg == R_AX) || (move.opcode == 0xc7 && move.rm == R_AX)) &&
           instruction_decode(cursor_make(bytes + move.length, size - move.length), &call) &&
           call.opcode == ESCAPE_0F + 0x05;
}
