#include "deduce.h"

#include <glib.h>

#include "instruction_x86_64.h"

enum {
    MAX_SLOTS = 20,
    MAX_PENDING_PATHS = 24,
    MAX_VISITED = 256,
    WINDOW_BYTES = 512,
    CALL_ALIGNMENT = 16,
};

typedef enum {
    VALUE_UNKNOWN,
    VALUE_SUM,  /* a register as it was at the start, plus the offset */
    VALUE_LOAD, /* what was at that address at the start */
} ValueKind;

typedef struct {
    uint8_t kind;
    uint8_t base;
    int32_t offset;
} Value;

typedef struct {
    uint64_t address;
    Value registers[R_PC];
    Value sp_at_call;
    Value pushed; /* by the last instruction, even if the stack pointer is unknown */
    unsigned n_slots;
    struct {
        Value address;
        Value content;
    } slots[MAX_SLOTS];
} Path;

typedef struct {
    const Code *code;
    Rule hint; /* what a frame pointer's set-up or tear-down suggests, should no path arrive */
    Rule tail; /* what holds if a jump through a register is a tail call, as it must be where no path returns */
    unsigned n_pending;
    unsigned n_visited;
    uint64_t window_start;
    size_t window_bytes;
    uint8_t window[WINDOW_BYTES];
    uint64_t visited[MAX_VISITED];
    Path pending[MAX_PENDING_PATHS];
} Search;

typedef enum {
    FLOW_ON,
    FLOW_RETURN,
    FLOW_JUMP, /* through a register */
    FLOW_DEAD_END,
} Flow;

static const Value UNKNOWN = {0};

static Value original(uint8_t number) {
    return (Value){VALUE_SUM, number, 0};
}

static bool equal(Value a, Value b) {
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static Value plus(Value value, int64_t amount) {
    int64_t offset = value.offset + amount;

    return value.kind == VALUE_SUM && offset == (int32_t)offset ? (Value){VALUE_SUM, value.base, (int32_t)offset}
                                                                : UNKNOWN;
}

static Value load(const Path *path, Value address) {
    if (address.kind != VALUE_SUM)
        return UNKNOWN;
    for (unsigned i = 0; i < path->n_slots; i++)
        if (equal(path->slots[i].address, address))
            return path->slots[i].content;
    return (Value){VALUE_LOAD, address.base, address.offset};
}

static void store(Path *path, Value address, Value content) {
    unsigned i = 0;

    while (i < path->n_slots && !equal(path->slots[i].address, address))
        i++;
    if (address.kind != VALUE_SUM || i == MAX_SLOTS)
        return;
    path->slots[i].address = address;
    path->slots[i].content = content;
    path->n_slots = MAX(path->n_slots, i + 1);
}

static void push(Path *path, Value content) {
    path->registers[R_SP] = plus(path->registers[R_SP], -8);
    store(path, path->registers[R_SP], content);
}

static Value pop(Path *path) {
    Value content = load(path, path->registers[R_SP]);

    path->registers[R_SP] = plus(path->registers[R_SP], 8);
    return content;
}

static Value operand_address(const Path *path, const Instruction *instruction) {
    if (instruction->has_index || instruction->rm >= R_PC)
        return UNKNOWN;
    return plus(path->registers[instruction->rm], instruction->displacement);
}

/* MOV, LEA and the arithmetic that can be meant for a stack or frame pointer. */
static void compute(Path *path, const Instruction *instruction) {
    Value *registers = path->registers;
    uint16_t opcode = instruction->opcode;
    bool is_arithmetic = opcode < 0x38 && (opcode & 5) == 1;
    uint8_t target = instruction->in_memory ? NO_REGISTER : instruction->rm;
    Value result = UNKNOWN;

    if (opcode == 0x89) {
        result = registers[instruction->reg];
        if (instruction->in_memory && instruction->is_wide)
            store(path, operand_address(path, instruction), result);
    } else if (opcode == 0x8b || opcode == 0x8d) {
        Value address = operand_address(path, instruction);

        result = opcode == 0x8d ? address : instruction->in_memory ? load(path, address) : registers[instruction->rm];
        target = instruction->reg;
    } else if ((opcode == 0x81 || opcode == 0x83) && instruction->extension != 7 && target != NO_REGISTER) {
        if (instruction->extension == 0 || instruction->extension == 5)
            result = plus(registers[target], instruction->extension ? -instruction->immediate : instruction->immediate);
    } else if ((opcode & ~7) == 0xb8 || (is_arithmetic && (opcode & 2))) {
        target = instruction->reg;
    } else if (!is_arithmetic && opcode != 0xc7) {
        return;
    }
    if (target != NO_REGISTER)
        registers[target] = instruction->is_wide ? result : UNKNOWN;
}

static bool visit(Search *search, uint64_t address) {
    for (unsigned i = 0; i < search->n_visited; i++)
        if (search->visited[i] == address)
            return false;
    if (search->n_visited == MAX_VISITED)
        return false;
    search->visited[search->n_visited++] = address;
    return true;
}

static Flow branch(Search *search, Path *path, uint64_t target) {
    if (search->n_pending < MAX_PENDING_PATHS && visit(search, target)) {
        search->pending[search->n_pending] = *path;
        search->pending[search->n_pending++].address = target;
    }
    return FLOW_ON;
}

static Flow execute_group_5(Path *path, const Instruction *instruction) {
    if (instruction->extension == 2)
        path->sp_at_call = path->registers[R_SP];
    else if (instruction->extension == 6)
        push(path, UNKNOWN);
    else if (instruction->extension >= 3) /* a jump through the GOT is a tail call; any other may be a switch */
        return instruction->rm == R_PC ? FLOW_RETURN : FLOW_JUMP;
    return FLOW_ON;
}

static Flow execute(Search *search, Path *path, const Instruction *instruction) {
    uint64_t target = path->address + instruction->immediate;

    switch (instruction->opcode) {
    case 0x50 ... 0x57:
        push(path, path->registers[instruction->reg]);
        return FLOW_ON;
    case 0x58 ... 0x5f: {
        Value content = pop(path);

        path->registers[instruction->reg] = content;
        return FLOW_ON;
    }
    case 0x68:
    case 0x6a:
    case 0x9c:
        push(path, UNKNOWN);
        return FLOW_ON;
    case 0x8f:
    case 0x9d:
        pop(path);
        return FLOW_ON;
    case 0xc9:
        path->registers[R_SP] = path->registers[R_FP];
        path->registers[R_FP] = pop(path);
        return FLOW_ON;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case ESCAPE_0F + 0x80 ... ESCAPE_0F + 0x8f:
        return branch(search, path, target);
    case 0xe9:
    case 0xeb:
        path->address = target;
        return visit(search, target) ? FLOW_ON : FLOW_DEAD_END;
    case 0xe8:
        path->sp_at_call = path->registers[R_SP];
        return FLOW_ON;
    case 0xff:
        return execute_group_5(path, instruction);
    case 0xc2:
    case 0xc3:
        return FLOW_RETURN;
    case 0xc8:
    case 0xca ... 0xcf:
    case 0xf4:
    case ESCAPE_0F + 0x0b:
        return FLOW_DEAD_END;
    default:
        compute(path, instruction);
        return FLOW_ON;
    }
}

static int8_t to_words(int64_t offset) {
    return (int8_t)(offset % 8 == 0 && offset < 0 && offset >= INT8_MIN * 8L ? offset / 8 : 0);
}

static Rule rule_at_return(const Path *path, Value slot) {
    Rule rule = {.kind = RULE_OFFSETS, .flags = RULE_DEDUCED, .cfa_register = slot.base};
    int64_t cfa_offset = slot.offset + 8L;

    if (slot.kind != VALUE_LOAD || slot.offset < 0 || cfa_offset > INT32_MAX)
        return (Rule){0};
    /* A path that runs past a call that never returns, into the next function, is caught by its alignment. */
    if (path->sp_at_call.kind == VALUE_SUM && path->sp_at_call.base == slot.base &&
        (cfa_offset - path->sp_at_call.offset) % CALL_ALIGNMENT)
        return (Rule){0};
    rule.cfa_offset = (int32_t)cfa_offset;
    for (unsigned i = 0; i < N_PRESERVED; i++) {
        Value value = path->registers[PRESERVED[i]];

        if (value.kind == VALUE_LOAD && value.base == slot.base)
            rule.saved[i] = to_words(value.offset - cfa_offset);
    }
    return rule;
}

/* V8 pops a return address in order to drop arguments, or to build its caller's frame, and then pushes it back. */
static Rule rule_at_v8_return(const Path *path) {
    Value slot = path->pushed.kind != VALUE_UNKNOWN ? path->pushed : load(path, path->registers[R_SP]);
    Value frame = path->registers[R_FP];
    Rule rule = rule_at_return(path, slot);

    /* Its tail calls load the frame pointer without popping it. */
    if (rule.cfa_register == R_SP && equal(frame, (Value){VALUE_LOAD, R_FP, 0}))
        return rule_for_frame_pointer(RULE_DEDUCED);
    if (path->sp_at_call.kind != VALUE_UNKNOWN)
        return rule;
    if (slot.kind == VALUE_SUM && !slot.offset)
        rule = (Rule){.kind = RULE_HELD, .flags = RULE_DEDUCED, .cfa_register = slot.base};
    if (rule.kind != RULE_NONE && frame.kind == VALUE_SUM && frame.base == R_SP) {
        rule.builds_frame = true;
        rule.cfa_offset = rule.kind == RULE_HELD ? plus(frame, 8).offset : rule.cfa_offset;
    }
    return rule;
}

/* The path to a place may have built a frame and left it again. Other paths to it never wrote that slot. */
static bool is_popped(const Path *path, Value address, uint8_t number) {
    Value sp = path->registers[R_SP];

    return sp.kind == VALUE_SUM && sp.base == R_SP && address.offset < sp.offset &&
           equal(path->registers[number], original(number));
}

static Rule rule_at_goal(const Path *path) {
    uint8_t base = path->registers[R_FP].kind == VALUE_SUM && path->registers[R_FP].base == R_SP ? R_FP : R_SP;
    Value value = path->registers[base];
    Rule rule = {.kind = RULE_OFFSETS, .flags = RULE_DEDUCED, .cfa_register = base};

    if (value.kind != VALUE_SUM || value.base != R_SP || value.offset > 0 || value.offset < -INT32_MAX / 2)
        return (Rule){0};
    rule.cfa_offset = 8 - value.offset;
    for (unsigned i = 0; i < N_PRESERVED; i++)
        for (unsigned slot = 0; slot < path->n_slots && !rule.saved[i]; slot++)
            if (path->slots[slot].address.base == R_SP && equal(path->slots[slot].content, original(PRESERVED[i])) &&
                !is_popped(path, path->slots[slot].address, PRESERVED[i]))
                rule.saved[i] = to_words(path->slots[slot].address.offset - 8L);
    return rule;
}

static void note_frame_pointer(Search *search, const Path *path) {
    Value pointer = path->registers[R_FP];

    if (search->hint.kind != RULE_NONE)
        return;
    if (equal(pointer, (Value){VALUE_LOAD, R_FP, 0}))
        search->hint = rule_for_frame_pointer(RULE_DEDUCED);
    else if (pointer.kind == VALUE_SUM && equal(pointer, path->registers[R_SP]) && pointer.base == R_SP &&
             (pointer.offset == 0 || (pointer.offset == -8 && equal(load(path, pointer), original(R_FP)))))
        search->hint = (Rule){
            .kind = RULE_OFFSETS, .flags = RULE_DEDUCED, .cfa_register = R_SP, .cfa_offset = pointer.offset + 16};
}

static bool fetch(Search *search, uint64_t address, Instruction *instruction) {
    uint64_t within = address - search->window_start;

    if (within >= search->window_bytes || search->window_bytes - within < MAX_INSTRUCTION_BYTES) {
        search->window_start = address;
        search->window_bytes = search->code->read(search->code->context, address, search->window, WINDOW_BYTES);
        within = 0;
    }
    return instruction_decode(cursor_make(search->window + within, search->window_bytes - within), instruction);
}

static Rule follow(Search *search, uint64_t start, uint64_t goal, bool after_call) {
    Path path = {.address = start, .sp_at_call = after_call ? original(R_SP) : UNKNOWN};

    for (unsigned number = 0; number < R_PC; number++)
        path.registers[number] = original(number);
    search->n_pending = search->n_visited = 0;
    for (unsigned n_left = search->code->max_instructions; n_left; n_left--) {
        Instruction instruction;
        Flow flow = FLOW_DEAD_END;
        Rule rule = {0};

        if (goal && path.address == goal) {
            rule = rule_at_goal(&path);
        } else if (fetch(search, path.address, &instruction)) {
            path.address += instruction.length;
            flow = execute(search, &path, &instruction);
            if (flow != FLOW_RETURN)
                path.pushed = (instruction.opcode & ~7) == 0x50 ? path.registers[instruction.reg] : UNKNOWN;
        }
        if (!goal && flow == FLOW_RETURN)
            rule = search->code->may_be_v8 ? rule_at_v8_return(&path)
                                           : rule_at_return(&path, load(&path, path.registers[R_SP]));
        if (!goal && flow == FLOW_JUMP && search->code->may_be_v8 && search->tail.kind == RULE_NONE)
            search->tail = rule_at_v8_return(&path);
        if (!goal && path.sp_at_call.kind == VALUE_UNKNOWN)
            note_frame_pointer(search, &path);
        if (rule.kind != RULE_NONE || (flow != FLOW_ON && !search->n_pending))
            return rule;
        if (flow != FLOW_ON)
            path = search->pending[--search->n_pending];
    }
    search->tail = (Rule){0};
    return (Rule){0};
}

static void begin_search(Search *search, const Code *code) {
    memset(search, 0, offsetof(Search, window));
    search->code = code;
}

/* A function of V8's baseline tier starts by loading two constants, and calling the code that builds its frame. */
static bool awaits_frame(Search *search, uint64_t address) {
    Instruction instruction = {0};

    for (int i = 0; i < 3 && fetch(search, address, &instruction); i++) {
        address += instruction.length;
        if ((instruction.opcode & ~7) != 0xb8)
            break;
    }
    if (instruction.opcode != 0xe8)
        return false;
    bool builds_frame = follow(search, address + instruction.immediate, 0, false).builds_frame;
    begin_search(search, search->code);
    return builds_frame;
}

Rule deduce_rule(const Code *code, uint64_t address, bool after_call) {
    Search search;

    begin_search(&search, code);
    if (code->may_be_v8 && !after_call && awaits_frame(&search, address))
        return (Rule){.kind = RULE_OFFSETS, .flags = RULE_DEDUCED, .cfa_register = R_SP, .cfa_offset = sizeof address};
    Rule rule = follow(&search, address, 0, after_call);
    if (rule.kind == RULE_NONE && code->function_start)
        rule = follow(&search, code->function_start, address, false);
    return rule.kind != RULE_NONE ? rule : search.hint.kind != RULE_NONE ? search.hint : search.tail;
}

Rule deduce_rule_from_start(const Code *code, uint64_t address) {
    Search search;

    begin_search(&search, code);
    return follow(&search, code->function_start, address, false);
}
