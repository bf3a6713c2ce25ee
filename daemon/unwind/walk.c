#include "walk.h"

#include <errno.h>

#include "deduce.h"
#include "expression.h"

Walk walk_begin(const struct record *record, const uint8_t *bytes, Process *process, Stack *stack) {
    Walk walk = {.record = record, .process = process, .stack = stack};

    memcpy(walk.at.registers, record->registers, sizeof walk.at.registers);
    for (int i = 0; i < MAX_REGIONS; i++) {
        walk.regions[i] = bytes;
        bytes += record->regions[i].size_bytes;
    }
    return walk;
}

int walk_find_site(Walk *walk, const Mapping *mapping, uint64_t address, Arrival arrival, Site *site, FullRule *full) {
    if (!mapping->file)
        return mapping->unopened ? -ENOENT : -ENOEXEC;
    if (!binary_predates(mapping->file->binary, walk->record->time_ns))
        return -ESTALE;
    Access access = process_access(walk->process, mapping->file);
    return binary_site(mapping->file->binary, &access, address - mapping->bias, arrival, walk->stack, site, full);
}

bool walk_is_return_address(Walk *walk, uint64_t pc) {
    const Mapping *mapping = walk_find_mapping(walk, pc - 1);
    FullRule full;
    Site site;

    int r = mapping ? walk_find_site(walk, mapping, pc - 1, ARRIVAL_GUESS, &site, &full) : -EFAULT;
    return r == -ENOEXEC || (r == 0 && (site.rule.flags & (RULE_AFTER_CALL | RULE_SIGRETURN | RULE_TRAMPOLINE)));
}

static Step off_stack(const Walk *walk) {
    return walk->record->flags & RECORD_STACK_CUT ? STEP_STACK_CUT : STEP_OFF_STACK;
}

Step walk_apply(Walk *walk, const Rule *rule) {
    uint64_t *registers = walk->at.registers;
    uint64_t cfa = registers[rule->cfa_register] + rule->cfa_offset;
    Cursor frame = walk_region(walk, cfa - sizeof cfa);
    uint32_t unknown = walk->at.unknown | SCRATCH_REGISTERS;

    if (walk->at.unknown & 1U << rule->cfa_register)
        return STEP_NO_RULE;
    uint64_t pc = cursor_u64(&frame);
    if (frame.failed)
        return off_stack(walk);
#pragma GCC unroll 6
    for (int i = 0; i < N_PRESERVED; i++) {
        Cursor slot = frame;

        /* In an epilogue a rule can still name a slot that is below the stack, once its register has been restored. */
        cursor_seek(&slot, frame.position + rule->saved[i] * sizeof cfa);
        uint64_t word = cursor_u64(&slot);
        bool is_saved = rule->saved[i] && !slot.failed;
        registers[PRESERVED[i]] = is_saved ? word : registers[PRESERVED[i]];
        unknown &= ~((uint32_t)is_saved << PRESERVED[i]);
    }
    walk->at.unknown = unknown;
    registers[R_SP] = cfa;
    registers[R_PC] = pc;
    walk->at.is_return = !(rule->flags & RULE_SIGNAL);
    return STEP_CALLER;
}

static bool evaluate(const Walk *walk, const FullRule *rule, const Place *place, const uint64_t *cfa, uint64_t *ret) {
    switch (place->kind) {
    case PLACE_IN_REGISTER:
        *ret = walk->at.registers[place->source] + place->offset;
        return !(walk->at.unknown & 1U << place->source);
    case PLACE_AT_OFFSET:
    case PLACE_IS_OFFSET:
        *ret = (cfa ? *cfa : 0) + place->offset;
        return place->kind == PLACE_IS_OFFSET || walk_read(walk, *ret, ret);
    case PLACE_AT_EXPRESSION:
    case PLACE_IS_EXPRESSION:
        return expression_evaluate(cursor_make(rule->expressions + place->offset, place->expression_bytes), walk, cfa,
                                   ret) &&
               (place->kind == PLACE_IS_EXPRESSION || walk_read(walk, *ret, ret));
    default:
        return false;
    }
}

Step walk_apply_full(Walk *walk, const FullRule *rule) {
    Position caller = walk->at;
    uint64_t cfa;

    if (!evaluate(walk, rule, &rule->cfa, NULL, &cfa))
        return off_stack(walk);
    caller.registers[R_SP] = cfa;
    for (int i = 0; i < N_REGISTERS; i++) {
        if (rule->registers[i].kind == PLACE_SAME && i != R_PC)
            continue;
        caller.unknown &= ~(1U << i);
        if (!evaluate(walk, rule, &rule->registers[i], &cfa, &caller.registers[i]))
            caller.unknown |= 1U << i;
    }
    if (caller.unknown & (1U << R_PC | 1U << R_SP))
        return off_stack(walk);
    caller.is_return = true;
    walk->at = caller;
    return STEP_CALLER;
}

Step walk_leave_signal(Walk *walk) {
    Cursor context = walk_bytes(walk, walk->at.registers[R_SP] + UCONTEXT_REGISTERS);
    Position interrupted = {0};

    for (int i = 0; i < N_REGISTERS; i++)
        interrupted.registers[UCONTEXT_ORDER[i]] = cursor_u64(&context);
    if (context.failed)
        return off_stack(walk);
    walk->at = interrupted;
    return STEP_CALLER;
}

static size_t read_code(void *process, uint64_t address, void *buffer, size_t size) {
    return process_read(process, address, buffer, size);
}

Rule walk_deduce(Walk *walk, unsigned max_instructions) {
    Code code = {.read = read_code, .context = walk->process, .max_instructions = max_instructions, .may_be_v8 = true};

    return deduce_rule(&code, walk->at.registers[R_PC], walk->at.is_return);
}
