#include "expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 16,
    MAX_OPERATIONS = 256, /* a branch can go backwards */
};

typedef struct {
    uint64_t values[MAX_DEPTH];
    unsigned depth;
    bool failed;
} Machine;

static void push(Machine *machine, uint64_t value) {
    if (machine->depth == MAX_DEPTH)
        machine->failed = true;
    else
        machine->values[machine->depth++] = value;
}

static uint64_t peek(Machine *machine, unsigned from_top) {
    machine->failed |= from_top >= machine->depth;
    return machine->failed ? 0 : machine->values[machine->depth - 1 - from_top];
}

static uint64_t pop(Machine *machine) {
    uint64_t value = peek(machine, 0);

    machine->depth -= !machine->failed;
    return value;
}

static uint64_t combine(Machine *machine, uint8_t operation) {
    uint64_t right = pop(machine);
    uint64_t left = pop(machine);

    switch (operation) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_shl:
        return left << right % 64;
    case DW_OP_shr:
        return left >> right % 64;
    case DW_OP_shra:
        return (int64_t)left >> right % 64;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    default:
        machine->failed = true;
        return 0;
    }
}

static uint64_t read_register(Machine *machine, const Walk *walk, uint64_t number) {
    machine->failed |= number >= N_REGISTERS || (walk->at.unknown & 1U << number);
    return machine->failed ? 0 : walk->at.registers[number];
}

/* The value that an operation pushes. */
static uint64_t produce(Machine *machine, uint8_t operation, Cursor *program, const Walk *walk) {
    switch (operation) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return operation - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_const8s: {
        size_t size = 1U << (operation - DW_OP_const1u) / 2;

        return (operation - DW_OP_const1u) % 2 ? (uint64_t)cursor_signed(program, size)
                                               : cursor_unsigned(program, size);
    }
    case DW_OP_constu:
    case DW_OP_consts:
        return cursor_leb128(program, operation == DW_OP_consts);
    case DW_OP_breg0 ... DW_OP_breg31:
    case DW_OP_bregx: {
        uint64_t number = operation == DW_OP_bregx ? cursor_uleb(program) : (uint64_t)operation - DW_OP_breg0;

        return read_register(machine, walk, number) + cursor_sleb(program);
    }
    case DW_OP_deref:
    case DW_OP_deref_size: {
        Cursor bytes = walk_bytes(walk, pop(machine));
        uint64_t value = cursor_unsigned(&bytes, operation == DW_OP_deref ? sizeof value : cursor_u8(program));

        machine->failed |= bytes.failed;
        return value;
    }
    case DW_OP_dup:
    case DW_OP_over:
        return peek(machine, operation == DW_OP_over);
    case DW_OP_pick:
        return peek(machine, cursor_u8(program));
    case DW_OP_plus_uconst:
        return pop(machine) + cursor_uleb(program);
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    default:
        return combine(machine, operation);
    }
}

bool expression_evaluate(Cursor program, const Walk *walk, const uint64_t *initial, uint64_t *ret) {
    Machine machine = {0};

    if (initial)
        push(&machine, *initial);
    for (int i = 0; i < MAX_OPERATIONS && cursor_left(&program) && !machine.failed; i++) {
        uint8_t operation = cursor_u8(&program);

        if (operation == DW_OP_skip || operation == DW_OP_bra) {
            int64_t distance = cursor_signed(&program, 2);

            if (operation == DW_OP_skip || pop(&machine))
                cursor_seek(&program, program.position + distance);
        } else if (operation == DW_OP_swap) {
            uint64_t top = pop(&machine);
            uint64_t second = pop(&machine);

            push(&machine, top);
            push(&machine, second);
        } else if (operation == DW_OP_drop) {
            pop(&machine);
        } else if (operation != DW_OP_nop) {
            push(&machine, produce(&machine, operation, &program, walk));
        }
    }
    *ret = pop(&machine);
    return !machine.failed && !program.failed && !cursor_left(&program);
}
