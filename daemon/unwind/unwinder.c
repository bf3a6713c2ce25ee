#include "unwinder.h"

#include <errno.h>

enum {
    MAX_JIT_INSTRUCTIONS = 48, /* enough for a prologue or an epilogue; in between, the frame pointer is right */
    MAX_STACK_SWITCHES = 16,
    MAX_ENTRY_FRAME_BYTES = 256,  /* of a program's entry point, written in assembly */
    MAX_THREAD_DATA_BYTES = 8192, /* between the top of a thread's stack and its thread pointer */
};

struct Unwinder {
    Frame *failures[N_STEPS];
    Frame *unknown;
    Frame *unknown_jit;
    Tracks *tracks;
};

Unwinder *unwinder_new(void) {
    g_autoptr(Module) module = module_new("[unknown]", NULL, false);
    Unwinder *unwinder = g_new0(Unwinder, 1);

#define X(id, reason) unwinder->failures[STEP_##id] = frame_new_plain(module, "[incomplete: " reason "]", false);
    STEP_FAILURES(X)
#undef X
    unwinder->unknown = frame_new_plain(module, "[unknown]", false);
    unwinder->unknown_jit = frame_new_plain(module, "[unknown JIT code]", false);
    unwinder->tracks = g_new0(Tracks, 1);
    return unwinder;
}

void unwinder_free(Unwinder *unwinder) {
    if (!unwinder)
        return;
    for (int i = 0; i < N_STEPS; i++)
        frame_unref(unwinder->failures[i]);
    frame_unref(unwinder->unknown);
    frame_unref(unwinder->unknown_jit);
    g_free(unwinder->tracks);
    g_free(unwinder);
}

void unwinder_give_up(const Unwinder *unwinder, Step failure, Stack *stack) {
    stack_push(stack, unwinder->failures[failure]);
    stack->is_complete = false;
}

static Step apply_held(Position *at, const Rule *rule) {
    if (rule->kind != RULE_HELD || at->is_return)
        return STEP_NO_RULE;
    at->registers[R_PC] = at->registers[rule->cfa_register];
    at->registers[R_SP] += rule->cfa_offset;
    at->is_return = true;
    return STEP_CALLER;
}

static Step apply_guess(Walk *walk, const Rule *rule) {
    Position before = walk->at;
    Step step = rule->kind == RULE_OFFSETS ? walk_apply(walk, rule) : apply_held(&walk->at, rule);

    if (step == STEP_CALLER && !walk_is_return_address(walk, walk->at.registers[R_PC])) {
        walk->at = before;
        return STEP_NO_RULE;
    }
    if (step == STEP_CALLER && rule->builds_frame)
        walk->frameless_sp = walk->at.registers[R_SP];
    return step;
}

/* Entry points often have no rule. They have nothing above them, and clear the frame pointer, as the ABI asks. */
static bool is_at_root(const Walk *walk) {
    const uint64_t *registers = walk->at.registers;
    size_t left_bytes = walk_bytes(walk, registers[R_SP]).size;

    return walk->record->start_stack - registers[R_SP] <= MAX_ENTRY_FRAME_BYTES ||
           (!registers[R_FP] && walk->at.is_return && left_bytes && left_bytes <= MAX_THREAD_DATA_BYTES &&
            !(walk->record->flags & RECORD_STACK_CUT));
}

static Step guess(Walk *walk, const Rule *deduced) {
    Rule usual = rule_for_frame_pointer(RULE_DEDUCED);
    const uint64_t *registers = walk->at.registers;

    Step step = apply_guess(walk, deduced);
    if (step != STEP_CALLER && registers[R_FP] % sizeof(uint64_t) == 0 && registers[R_FP] >= registers[R_SP])
        step = apply_guess(walk, &usual);
    if (step == STEP_CALLER || step == STEP_STACK_CUT)
        return step;
    return is_at_root(walk) ? STEP_ROOT : STEP_NO_RULE;
}

static bool is_on_goroutine_stack(const Walk *walk) {
    const struct stack_region *region = &walk->record->regions[REGION_GOROUTINE];

    return walk->at.registers[R_SP] - region->start < region->size_bytes;
}

/* A Go thread on its system stack works for the goroutine that it left there, if it has one. */
static Step follow_goroutine(Walk *walk, const Rule *rule) {
    const struct record *record = walk->record;
    bool has_left = (record->flags & RECORD_GOROUTINE) && !is_on_goroutine_stack(walk);

    if (has_left)
        walk->at.registers[R_SP] = record->goroutine.sp;
    if (rule->flags & RULE_GO_SWITCH)
        return apply_guess(walk, rule) == STEP_CALLER ? STEP_CALLER : guess(walk, &(Rule){0});
    if (!has_left)
        return STEP_ROOT;
    walk->at.registers[R_PC] = record->goroutine.pc;
    walk->at.is_return = true;
    return STEP_CALLER;
}

static Step follow_rule(Walk *walk, const Rule *rule, const FullRule *full) {
    if (rule->flags & RULE_SIGRETURN)
        return walk_leave_signal(walk);
    if (rule->kind == RULE_ROOT || (rule->flags & RULE_TRAMPOLINE))
        return STEP_ROOT;
    if (rule->flags & (RULE_GO_SWITCH | RULE_GO_GROW))
        return follow_goroutine(walk, rule);
    if (rule->kind == RULE_NONE || (rule->flags & RULE_DEDUCED))
        return guess(walk, rule);
    if (rule->kind == RULE_OFFSETS)
        return walk_apply(walk, rule);
    Step step = walk_apply_full(walk, full);
    if (rule->flags & RULE_SIGNAL)
        walk->at.is_return = false;
    return step;
}

static Frame *name_code(const Runtimes *runtimes, Walk *walk, uint64_t address, Frame *otherwise) {
    for (int i = 0; i < MAX_RUNTIMES; i++) {
        Runtime *runtime = runtimes->all[i];
        Frame *frame = runtime && runtime->type->name_code ? runtime->type->name_code(runtime, walk, address) : NULL;

        if (frame)
            return frame;
    }
    return otherwise;
}

static Step step_jit(const Unwinder *unwinder, const Runtimes *runtimes, Walk *walk, uint64_t address) {
    for (int i = 0; i < MAX_RUNTIMES; i++) {
        Runtime *runtime = runtimes->all[i];
        Step step = runtime && runtime->type->step ? runtime->type->step(runtime, walk) : STEP_PASS;

        if (step != STEP_PASS)
            return step;
    }
    walk->process->has_jit = true;
    Frame *frame = name_code(runtimes, walk, address, NULL);
    for (int i = 0; i < MAX_RUNTIMES && !frame; i++)
        if (runtimes->all[i] && runtimes->all[i]->type->promise_name &&
            (frame = runtimes->all[i]->type->promise_name(runtimes->all[i], address)))
            stack_hold(walk->stack, frame_ref(frame));
    stack_push(walk->stack, frame ? frame : unwinder->unknown_jit);
    Rule rule = walk->at.is_return ? (Rule){0} : walk_deduce(walk, MAX_JIT_INSTRUCTIONS);
    if (walk->at.registers[R_SP] == walk->frameless_sp)
        rule = (Rule){.kind = RULE_OFFSETS, .cfa_register = R_SP, .cfa_offset = sizeof address};
    return guess(walk, &rule);
}

static void push_unopened(Walk *walk, const Mapping *mapping, uint64_t address) {
    uint64_t offset = address - mapping->bias;
    g_autoptr(Function) function = function_new_unnamed(mapping->unopened, offset);

    stack_push(walk->stack, stack_hold(walk->stack, frame_new(mapping->unopened, offset, &(Line){function, 0}, 1)));
    counters_add(walk->process->counters, COUNTER_FILES_UNOPENED, 1);
}

static Step step_once(const Unwinder *unwinder, const Runtimes *runtimes, Walk *walk, uint64_t address) {
    const Mapping *mapping = walk_find_mapping(walk, address);
    FullRule full;
    Site site;

    if (!mapping && address && process_refresh(walk->process))
        mapping = walk_find_mapping(walk, address);
    if (!mapping && walk->at.is_return)
        return STEP_BAD_RETURN;
    int r = mapping ? walk_find_site(walk, mapping, address, walk->at.is_return ? ARRIVAL_RETURN : ARRIVAL_INTERRUPT,
                                     &site, &full)
                    : -EFAULT;
    if (r == -ENOEXEC)
        return step_jit(unwinder, runtimes, walk, address);
    if (r == -ENOENT) {
        push_unopened(walk, mapping, address);
        return STEP_UNOPENED;
    }
    if (r < 0) {
        stack_push(walk->stack, unwinder->unknown);
        return !mapping ? STEP_UNMAPPED : r == -ESTALE ? STEP_REWRITTEN : STEP_STALLED;
    }
    stack_push(walk->stack,
               site.rule.flags & RULE_UNNAMED ? name_code(runtimes, walk, address, site.frame) : site.frame);
    return follow_rule(walk, &site.rule, &full);
}

/* A uprobe's trap leaves the program counter one past a function's entry, although nothing there has run yet. */
static bool is_past_breakpoint(Walk *walk) {
    const Stack *kernel = walk->stack;
    const Mapping *mapping = walk_find_mapping(walk, walk->at.registers[R_PC]);
    uint64_t on_top;
    FullRule full;
    Site site;

    return kernel->n_frames &&
           g_str_equal(kernel->frames[kernel->n_frames - 1]->lines[0].function->name, BREAKPOINT_ENTRY) && mapping &&
           walk_find_site(walk, mapping, walk->at.registers[R_PC], ARRIVAL_INTERRUPT, &site, &full) == 0 &&
           site.rule.cfa_offset == 2 * sizeof on_top && walk_read(walk, walk->at.registers[R_SP], &on_top) &&
           walk_is_return_address(walk, on_top);
}

/* Takes the callers within the file of the last frame, for as long as they are ordinary and have been met before. */
static void hurry(Walk *walk) {
    const Mapping *mapping = walk->mapping;
    const uint64_t *registers = walk->at.registers;
    uint8_t harmless = RULE_AFTER_CALL | (walk->process->has_jit ? 0 : RULE_UNNAMED);

    if (!mapping || !mapping->file || !walk->at.is_return)
        return;
    const Table *sites = binary_borrow_sites(mapping->file->binary);
    for (uint64_t address; (address = registers[R_PC] - 1) >= mapping->range.start && address < mapping->range.end;) {
        const Site *site = table_find(sites, binary_key(address - mapping->bias, ARRIVAL_RETURN));

        if (!site || site->rule.kind != RULE_OFFSETS || (site->rule.flags & ~harmless) || stack_is_full(walk->stack) ||
            registers[site->rule.cfa_register] + site->rule.cfa_offset <= registers[R_SP] ||
            walk_apply(walk, &site->rule) != STEP_CALLER)
            break;
        stack_push(walk->stack, site->frame);
        footprints_note(&walk->footprints, registers[R_SP]);
    }
    binary_return_sites(mapping->file->binary);
}

static Step walk_to_root(const Unwinder *unwinder, const Runtimes *runtimes, Walk *walk) {
    const uint64_t *registers = walk->at.registers;
    /* A system call can be the last instruction of its function. */
    uint64_t address =
        registers[R_PC] - (walk->record->flags & RECORD_SYSCALL ? SYSCALL_BYTES : is_past_breakpoint(walk));

    for (unsigned n_switches = 0; !stack_is_full(walk->stack); address = registers[R_PC] - walk->at.is_return) {
        uint64_t sp = registers[R_SP];
        Step step = step_once(unwinder, runtimes, walk, address);

        if (step != STEP_CALLER)
            return step;
        if (registers[R_SP] <= sp && ++n_switches > MAX_STACK_SWITCHES)
            return STEP_LOOP;
        footprints_note(&walk->footprints, registers[R_SP]);
        hurry(walk);
    }
    return STEP_TOO_DEEP;
}

void unwinder_walk(const Unwinder *unwinder, const struct record *record, const uint8_t *bytes, Process *process,
                   const Runtimes *runtimes, Stack *stack) {
    Walk walk = walk_begin(record, bytes, process, stack);

    walk.footprints = footprints_begin(unwinder->tracks, record, walk.regions[REGION_MAIN]);
    Step step = walk_to_root(unwinder, runtimes, &walk);
    footprints_end(&walk.footprints);
    if (record->flags & (RECORD_32_BIT | RECORD_STACK_DROPPED))
        step = record->flags & RECORD_32_BIT ? STEP_32_BIT : STEP_STACK_DROPPED;
    if (step != STEP_ROOT)
        unwinder_give_up(unwinder, step, stack);
}
