#include "java_walk.h"

enum {
    WORD = sizeof(uint64_t),
    CHECKED_FRAMES = 4,
    MAX_PUSHED_WORDS = 96,    /* compiled code saves registers like this around a collector's barrier */
    MAX_ADAPTER_BYTES = 2048, /* the arguments that an adapter makes room for */
    MAX_CONTINUATION_WORDS = 512,
};

/* The call stub saves the registers of C below its own arguments. */
static const Rule CALL_STUB = {
    .kind = RULE_OFFSETS, .cfa_register = R_FP, .cfa_offset = 16, .saved = {-9, -2, -10, -11, -12, -13}};

/* The entry barrier of compiled methods pushes a word before it sets up its frame. */
static const Rule ENTRY_BARRIER = {.kind = RULE_OFFSETS, .cfa_register = R_FP, .cfa_offset = 24, .saved = {0, -3}};

static JavaCaller here(const Walk *walk) {
    return (JavaCaller){walk->at.registers[R_PC], walk->at.registers[R_SP], walk->at.registers[R_FP]};
}

/* The caller of a frame that ends at `top` with the frame pointer and the return address. */
static JavaCaller above(const Walk *walk, uint64_t top) {
    JavaCaller caller = {.sp = top};

    walk_read(walk, top - WORD, &caller.pc);
    walk_read(walk, top - 2 * WORD, &caller.fp);
    return caller;
}

static Step move_to(Walk *walk, JavaCaller caller) {
    walk->at.registers[R_PC] = caller.pc;
    walk->at.registers[R_SP] = caller.sp;
    walk->at.registers[R_FP] = caller.fp;
    walk->at.unknown = ~(1U << R_PC | 1U << R_SP | 1U << R_FP);
    walk->at.is_return = true;
    return STEP_CALLER;
}

/* A frame that is to be deoptimised returns to a handler, and keeps the true address within itself. */
static bool find_site(const JavaWalk *java, JavaCaller at, bool is_return, JavaSite *site) {
    if (!java_sites_find(java->sites, at.pc, is_return, site))
        return false;
    const Blob *blob = site->blob;
    if (!is_return || blob->kind != BLOB_METHOD ||
        (at.pc != blob->deopt_handlers[0] && at.pc != blob->deopt_handlers[1]))
        return true;
    return walk_read(java->walk, at.sp + blob->original_pc_offset, &at.pc) &&
           java_sites_find(java->sites, at.pc, true, site);
}

static bool is_plausible(const JavaWalk *java, JavaCaller at) {
    JavaSite site;

    return at.pc == java->call_stub_return || (find_site(java, at, true, &site) && site.is_plausible);
}

/* Around a call that leaves no record, a method may have pushed arguments or registers. */
static JavaCaller caller_of_method(const JavaWalk *java, JavaCaller at, const JavaSite *site) {
    uint64_t top = at.sp + site->blob->frame_bytes;

    for (unsigned n_words = 0; !site->is_recorded && n_words <= MAX_PUSHED_WORDS; n_words++)
        if (is_plausible(java, above(java->walk, top + n_words * WORD)))
            return above(java->walk, top + n_words * WORD);
    return above(java->walk, top);
}

static bool is_sound(const JavaWalk *java, JavaCaller at, unsigned n_frames) {
    const Walk *walk = java->walk;
    InterpretedFrame frame;
    JavaSite site;

    if (at.sp < walk->at.registers[R_SP] || at.sp % WORD)
        return false;
    for (unsigned i = 0; i < n_frames; i++) {
        if (at.pc == java->call_stub_return)
            return at.fp > at.sp && at.fp - at.sp < MAX_ADAPTER_BYTES * 2;
        if (!find_site(java, at, true, &site) || !site.is_plausible)
            return false;
        if (site.blob->kind == BLOB_STUBS || site.phase == INTERPRETER_ARRIVING)
            return true;
        if (site.blob->kind == BLOB_METHOD)
            at = caller_of_method(java, at, &site);
        else if (interpreter_read_frame(java->jvm, walk, at, &frame))
            at = frame.caller;
        else
            return false;
    }
    return true;
}

static bool try_caller(const JavaWalk *java, JavaCaller caller) {
    return is_sound(java, caller, CHECKED_FRAMES) && move_to(java->walk, caller) == STEP_CALLER;
}

/* Unlike a Java method, a stub keeps the interpreter's registers, and the JVM's own code calls some. */
static bool try_rule(const JavaWalk *java, const Rule *rule, bool is_stub) {
    Walk *walk = java->walk;
    Position before = walk->at;

    if (rule->kind != RULE_OFFSETS || walk_apply(walk, rule) != STEP_CALLER)
        return false;
    Position after = walk->at;
    JavaCaller caller = here(walk);
    walk->at = before;
    if (!is_stub)
        return try_caller(java, caller);
    const Mapping *mapping = walk_find_mapping(walk, caller.pc);
    if (mapping && mapping->file ? !walk_is_return_address(walk, caller.pc) : !is_sound(java, caller, CHECKED_FRAMES))
        return false;
    walk->at = after;
    return true;
}

static bool try_top_of_stack(const JavaWalk *java, unsigned n_words, bool is_stub) {
    return try_rule(java,
                    &(Rule){.kind = RULE_OFFSETS, .cfa_register = R_SP, .cfa_offset = (int32_t)(n_words + 1) * WORD},
                    is_stub);
}

static Step fail(const Walk *walk) {
    return walk->record->flags & RECORD_STACK_CUT ? STEP_STACK_CUT : STEP_JAVA_FRAME;
}

/* From a compiled method that has made a call, goes on to the last of the compiled methods that called one another. */
static void hurry(const JavaWalk *java, JavaSite *site) {
    Walk *walk = java->walk;
    JavaSite next;

    for (; walk->at.is_return && site->blob->frame_bytes && !stack_is_full(walk->stack); *site = next) {
        JavaCaller caller = above(walk, walk->at.registers[R_SP] + site->blob->frame_bytes);

        if (!find_site(java, caller, true, &next) || !next.is_plausible || next.blob->kind != BLOB_METHOD)
            return;
        stack_push(walk->stack, next.frame);
        footprints_note(&walk->footprints, caller.sp);
        move_to(walk, caller);
    }
}

static Step step_method(const JavaWalk *java, JavaSite *site) {
    Walk *walk = java->walk;

    if (walk->at.is_return && !site->is_plausible)
        return STEP_CODE_GONE;
    stack_push(walk->stack, site->frame);
    hurry(java, site);
    uint64_t top = walk->at.registers[R_SP] + site->blob->frame_bytes;
    JavaCaller usual = above(walk, top);
    if (try_rule(java, &site->rule, false))
        return STEP_CALLER;
    /* The check of one frame is no more than the next step does anyway. */
    if (is_plausible(java, usual))
        return move_to(walk, usual);
    for (unsigned n_words = 0; !walk->at.is_return && n_words < 2; n_words++)
        if (try_top_of_stack(java, n_words, false))
            return STEP_CALLER;
    for (unsigned n_words = 1; n_words <= MAX_PUSHED_WORDS; n_words++)
        if (try_caller(java, above(walk, top + n_words * WORD)))
            return STEP_CALLER;
    return fail(walk);
}

static Step step_interpreter(const JavaWalk *java, const JavaSite *site) {
    Walk *walk = java->walk;
    InterpretedFrame guesses[MAX_INTERPRETED_GUESSES];
    unsigned n_guesses = interpreter_guess(java->jvm, walk, site->phase, guesses);
    bool is_certain = walk->at.is_return && site->phase != INTERPRETER_ARRIVING;

    for (const InterpretedFrame *frame = guesses; frame < guesses + n_guesses; frame++) {
        if (!is_certain && !is_sound(java, frame->caller, site->phase == INTERPRETER_BODY ? 1 : CHECKED_FRAMES))
            continue;
        stack_push(walk->stack, frame->method ? java_sites_interpreted(java->sites, frame->method,
                                                                       interpreter_live_bytecode(walk), frame->bytecode)
                                              : java_sites_mark(java->sites, MARK_INTERPRETER));
        return move_to(walk, frame->caller);
    }
    stack_push(walk->stack, java_sites_mark(java->sites, MARK_INTERPRETER));
    return fail(walk);
}

static bool runs_continuation(const JavaWalk *java, JavaCaller at) {
    InterpretedFrame interpreted;
    JavaSite site;

    if (!find_site(java, at, true, &site) || !site.is_plausible)
        return false;
    if (!site.frame && interpreter_read_frame(java->jvm, java->walk, at, &interpreted))
        site.frame = java_sites_interpreted(java->sites, interpreted.method, 0, interpreted.bytecode);
    return site.frame && g_str_equal(site.frame->lines[0].function->name, "jdk.internal.vm.Continuation.run");
}

/* A virtual thread that has yielded gets its frames back a few at a time. Its carrier's lie just above those. */
static Step step_to_carrier(const JavaWalk *java) {
    Walk *walk = java->walk;

    for (unsigned n_words = 2; n_words < MAX_CONTINUATION_WORDS; n_words++) {
        JavaCaller caller = above(walk, walk->at.registers[R_SP] + n_words * WORD);

        if (runs_continuation(java, caller) && try_caller(java, caller)) {
            stack_push(walk->stack, java_sites_mark(java->sites, MARK_GAP));
            walk->stack->is_complete = false;
            return STEP_CALLER;
        }
    }
    return fail(walk);
}

/* An adapter moves the return address through rax, and keeps the stack pointer of a compiled caller in r13. */
static bool try_adapter(const JavaWalk *java) {
    const uint64_t *registers = java->walk->at.registers;
    JavaCaller at = here(java->walk);
    uint64_t on_top = above(java->walk, at.sp + WORD).pc;
    uint64_t saved_sp = registers[R_13] - at.sp <= MAX_ADAPTER_BYTES ? registers[R_13] : 0;

    return !java->walk->at.is_return && (try_caller(java, (JavaCaller){on_top, saved_sp, at.fp}) ||
                                         try_caller(java, (JavaCaller){on_top, at.sp + WORD, at.fp}) ||
                                         try_caller(java, (JavaCaller){registers[R_AX], saved_sp, at.fp}) ||
                                         try_caller(java, (JavaCaller){registers[R_AX], at.sp, at.fp}));
}

static Step step_stub(const JavaWalk *java, const JavaSite *site) {
    Walk *walk = java->walk;
    const Blob *blob = site->blob;
    Rule by_pointer = rule_for_frame_pointer(0);
    Rule by_size = {.kind = blob->frame_bytes ? RULE_OFFSETS : RULE_NONE,
                    .cfa_register = R_SP,
                    .cfa_offset = (int32_t)blob->frame_bytes,
                    .saved = {0, -2}};
    bool is_leaf = !walk->at.is_return;

    if (!site->is_continuation || is_leaf || walk->stack->frames[walk->stack->n_frames - 1]->module->has_offsets)
        stack_push(walk->stack, site->frame);
    if (site->is_continuation)
        return step_to_carrier(java);
    if (!is_leaf && walk->at.registers[R_PC] == java->call_stub_return)
        return walk_apply(walk, &CALL_STUB);
    if ((strstr(blob->name, "dapter") && try_adapter(java)) || try_rule(java, &site->rule, true) ||
        (is_leaf && try_top_of_stack(java, 0, true)) || try_rule(java, &by_size, true) ||
        try_rule(java, &by_pointer, true) || try_rule(java, &ENTRY_BARRIER, true))
        return STEP_CALLER;
    for (unsigned n_words = 0; n_words < CHECKED_FRAMES; n_words++)
        if (try_top_of_stack(java, n_words, false))
            return STEP_CALLER;
    return fail(walk);
}

Step java_walk_step(const JavaWalk *java) {
    JavaSite site;

    if (!find_site(java, here(java->walk), java->walk->at.is_return, &site)) {
        java_sites_note_miss(java->sites);
        stack_push(java->walk->stack, java_sites_mark(java->sites, MARK_UNKNOWN_CODE));
        return STEP_CODE_GONE;
    }
    if (site.blob->kind == BLOB_METHOD)
        return step_method(java, &site);
    return site.blob->kind == BLOB_INTERPRETER ? step_interpreter(java, &site) : step_stub(java, &site);
}
