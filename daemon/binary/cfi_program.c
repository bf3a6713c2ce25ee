#include "cfi_program.h"

#include <dwarf.h>

enum {
    MAX_REMEMBERED = 8
};

typedef struct {
    uint8_t kind;
    uint64_t source;
    int64_t offset;
    Cursor expression;
} Column;

typedef struct {
    Column cfa;
    Column registers[N_REGISTERS + 1]; /* the last takes what is said of any other register */
} Row;

typedef struct {
    const Cie *cie;
    uint64_t location;
    Row row;
    Row initial;
    unsigned n_remembered;
    Row remembered[MAX_REMEMBERED];
} Machine;

static size_t column_index(uint64_t number) {
    return number < N_REGISTERS ? number : N_REGISTERS;
}

static int64_t scale(const Machine *machine, uint64_t factor) {
    return (int64_t)(factor * (uint64_t)machine->cie->data_alignment);
}

/* The instructions that name a register and say where it is. */
static bool set_register(Machine *machine, uint8_t opcode, Cursor *program) {
    size_t index = column_index(cursor_uleb(program));
    Column *column = &machine->row.registers[index];

    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        *column = (Column){PLACE_AT_OFFSET,
                           .offset = scale(machine, cursor_leb128(program, opcode == DW_CFA_offset_extended_sf))};
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        *column =
            (Column){PLACE_IS_OFFSET, .offset = scale(machine, cursor_leb128(program, opcode == DW_CFA_val_offset_sf))};
        return true;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        *column = (Column){opcode == DW_CFA_expression ? PLACE_AT_EXPRESSION : PLACE_IS_EXPRESSION,
                           .expression = cursor_split(program, cursor_uleb(program))};
        return true;
    case DW_CFA_register:
        *column = (Column){PLACE_IN_REGISTER, .source = cursor_uleb(program)};
        return true;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        *column = (Column){.kind = opcode == DW_CFA_undefined ? PLACE_UNDEFINED : PLACE_SAME};
        return true;
    case DW_CFA_restore_extended:
        *column = machine->initial.registers[index];
        return true;
    default:
        return false;
    }
}

static bool run_extended(Machine *machine, uint8_t opcode, Cursor *program) {
    Column *cfa = &machine->row.cfa;

    switch (opcode) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb(program);
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location +=
            cursor_unsigned(program, 1U << (opcode - DW_CFA_advance_loc1)) * machine->cie->code_alignment;
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        cfa->kind = PLACE_IN_REGISTER;
        cfa->source = cursor_uleb(program);
        if (opcode != DW_CFA_def_cfa_register)
            cfa->offset =
                opcode == DW_CFA_def_cfa ? (int64_t)cursor_uleb(program) : scale(machine, cursor_sleb(program));
        return true;
    case DW_CFA_def_cfa_offset:
        cfa->offset = (int64_t)cursor_uleb(program);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        cfa->offset = scale(machine, cursor_sleb(program));
        return true;
    case DW_CFA_def_cfa_expression:
        cfa->kind = PLACE_IS_EXPRESSION;
        cfa->expression = cursor_split(program, cursor_uleb(program));
        return true;
    case DW_CFA_remember_state:
        if (machine->n_remembered == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->n_remembered++] = machine->row;
        return true;
    case DW_CFA_restore_state:
        if (!machine->n_remembered)
            return false;
        machine->row = machine->remembered[--machine->n_remembered];
        return true;
    default:
        return set_register(machine, opcode, program);
    }
}

static bool run(Machine *machine, Cursor program, uint64_t address) {
    while (cursor_left(&program) && machine->location <= address) {
        uint8_t opcode = cursor_u8(&program);
        uint8_t operand = opcode & 0x3f;
        size_t index = column_index(operand);

        if ((opcode & 0xc0) == DW_CFA_advance_loc)
            machine->location += operand * machine->cie->code_alignment;
        else if ((opcode & 0xc0) == DW_CFA_offset)
            machine->row.registers[index] = (Column){PLACE_AT_OFFSET, .offset = scale(machine, cursor_uleb(&program))};
        else if ((opcode & 0xc0) == DW_CFA_restore)
            machine->row.registers[index] = machine->initial.registers[index];
        else if (!run_extended(machine, opcode, &program))
            return false;
    }
    return !program.failed;
}

static bool fits(const Column *column) {
    return column->offset == (int32_t)column->offset && column->source < N_REGISTERS;
}

static bool abridge(const Row *row, Rule *rule) {
    const Column *return_address = &row->registers[R_PC];
    unsigned n_changed = 0;

    if (row->cfa.kind != PLACE_IN_REGISTER || !fits(&row->cfa) || return_address->kind != PLACE_AT_OFFSET ||
        return_address->offset != -8)
        return false;
    for (unsigned i = 0; i < R_PC; i++)
        n_changed += row->registers[i].kind != PLACE_SAME;
    for (unsigned i = 0; i < N_PRESERVED; i++) {
        const Column *column = &row->registers[PRESERVED[i]];

        rule->saved[i] = (int8_t)(column->kind == PLACE_AT_OFFSET ? column->offset / 8 : 0);
        n_changed -= rule->saved[i] && rule->saved[i] * 8L == column->offset;
    }
    rule->cfa_register = row->cfa.source;
    rule->cfa_offset = (int32_t)row->cfa.offset;
    return n_changed == 0;
}

static bool spell_out(const Row *row, FullRule *full) {
    size_t used_bytes = 0;

    *full = (FullRule){0};
    for (unsigned i = 0; i <= N_REGISTERS; i++) {
        const Column *column = i < N_REGISTERS ? &row->registers[i] : &row->cfa;
        Place *place = i < N_REGISTERS ? &full->registers[i] : &full->cfa;
        size_t size = column->expression.size;

        if (column->kind < PLACE_AT_EXPRESSION) {
            *place = fits(column) ? (Place){column->kind, column->source, 0, (int32_t)column->offset}
                                  : (Place){.kind = PLACE_UNDEFINED};
            continue;
        }
        if (!size || size > MAX_EXPRESSION_BYTES - used_bytes)
            return false;
        memcpy(full->expressions + used_bytes, column->expression.data, size);
        *place = (Place){column->kind, 0, size, (int32_t)used_bytes};
        used_bytes += size;
    }
    return true;
}

Rule cfi_program_run(const Cie *cie, const Fde *fde, uint64_t address, FullRule *full) {
    Rule rule = {.flags = cie->is_signal ? RULE_SIGNAL : 0};
    Machine machine;

    memset(&machine, 0, offsetof(Machine, remembered));
    machine.cie = cie;
    if (cie->return_register != R_PC || !run(&machine, cie->program, UINT64_MAX))
        return (Rule){0};
    machine.initial = machine.row;
    machine.location = fde->start;
    if (!run(&machine, fde->program, address))
        return (Rule){0};

    if (machine.row.registers[R_PC].kind == PLACE_UNDEFINED)
        rule.kind = RULE_ROOT;
    else if (abridge(&machine.row, &rule))
        rule.kind = RULE_OFFSETS;
    else if (spell_out(&machine.row, full))
        rule.kind = RULE_FULL;
    return rule;
}
