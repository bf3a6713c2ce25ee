/*
 * A method is entered with its Method in rbx, its caller's stack pointer in r13, and the return address on the stack.
 * That moves to rax while the locals are pushed. Once the frame is built, r13 points at the current bytecode.
 */
#include "instruction_x86_64.h"
#include "interpreter.h"

enum {
    WORD = sizeof(uint64_t),
    SLOT_RETURN = 1, /* in words from the frame pointer */
    SLOT_CALLER_SP = -1,
    SLOT_METHOD = -3,
    SLOT_BYTECODE = -8,
    SLOT_BYTECODE_IN_8 = -7,
    MAX_CODELETS = 1024,
    MAX_ENTRY_BYTES = 1 << 14,
    MAX_EXIT_BYTES = 96,
    MAX_ARGUMENTS_BYTES = 1 << 20, /* with the locals, which lie between a frame and its caller's */
    MAX_SCRATCH_WORDS = 4,         /* that an entry with no frame puts on the stack */
};

static const uint8_t ENTER[] = {0x55, 0x48, 0x8b, 0xec}; /* push rbp; mov rbp, rsp */

typedef struct {
    Range range;
    uint64_t entered; /* from here on the frame pointer is set */
} Entry;

GArray *interpreter_read_entries(Jvm *jvm) {
    const Layout *layout = &jvm->layout;
    VmMemory *memory = &jvm->memory;
    uint64_t queue = vm_load(memory, 0, layout->interpreter);
    uint64_t codelet = vm_load(memory, queue, layout->queue_buffer);
    uint64_t end = codelet + vm_load(memory, queue, layout->queue_end);
    g_autofree uint8_t *code = g_malloc(MAX_ENTRY_BYTES);
    GArray *entries = codelet ? g_array_new(FALSE, FALSE, sizeof(Entry)) : NULL;
    char description[32];

    for (uint64_t i = 0, size; i < MAX_CODELETS && codelet < end; i++, codelet += size) {
        size = vm_load(memory, codelet, layout->codelet_size);
        vm_read_string(memory, vm_load(memory, codelet, layout->codelet_description), description, sizeof description);
        if (!size || !strstr(description, "method entry point"))
            continue;
        size_t n_read = vm_read(memory, codelet, code, MIN(size, MAX_ENTRY_BYTES)).size;
        const uint8_t *enter = memmem(code, n_read, ENTER, sizeof ENTER);
        g_array_prepend_vals(
            entries, &(Entry){{codelet, codelet + size}, enter ? codelet + (enter - code) + sizeof ENTER : UINT64_MAX},
            1);
    }
    return entries;
}

static uint64_t word_at(const Walk *walk, uint64_t base, int slot) {
    uint64_t word = 0;

    if (walk)
        walk_read(walk, base + (int64_t)slot * WORD, &word);
    return word;
}

/* Runs the last few instructions of a method, if that is what is at `pc`. Without a walk it only tells whether it is.
 */
static bool run_exit(Jvm *jvm, uint64_t pc, const Walk *walk, JavaCaller *caller) {
    uint8_t buffer[MAX_EXIT_BYTES];
    Cursor code = vm_read(&jvm->memory, pc, buffer, sizeof buffer);
    uint64_t registers[N_REGISTERS] = {0};
    Instruction next;

    if (walk)
        memcpy(registers, walk->at.registers, sizeof registers);
    for (; instruction_decode(cursor_make(buffer + code.position, cursor_left(&code)), &next);
         cursor_take(&code, next.length)) {
        bool is_move = (next.opcode == 0x8b || next.opcode == 0x89) && !next.in_memory;

        if (next.opcode == 0xff && next.extension == 4 && !next.in_memory) {
            *caller = (JavaCaller){registers[next.rm], registers[R_SP], registers[R_FP]};
            return true;
        }
        if ((next.opcode & ~7) == 0x58) {
            registers[next.reg] = word_at(walk, registers[R_SP], 0);
            registers[R_SP] += WORD;
        } else if (is_move) {
            registers[next.opcode == 0x8b ? next.reg : next.rm] = registers[next.opcode == 0x8b ? next.rm : next.reg];
        } else if ((next.opcode & ~7) == 0x50 || next.opcode == 0xff || (next.opcode >= 0xe8 && next.opcode <= 0xeb) ||
                   next.opcode == 0xc9 || next.opcode == 0xc3 || next.opcode == 0xcc || next.opcode == 0xf4) {
            return false;
        }
    }
    return false;
}

InterpreterPhase interpreter_phase(Jvm *jvm, GArray *entries, uint64_t pc) {
    const Entry *entry = entries ? ranges_find(entries, pc) : NULL;

    if (entry && pc < entry->entered)
        return INTERPRETER_ARRIVING;
    if (run_exit(jvm, pc, NULL, &(JavaCaller){0}))
        return INTERPRETER_LEAVING;
    return entry ? INTERPRETER_BUILDING : INTERPRETER_BODY;
}

static int bytecode_slot(const Jvm *jvm) {
    return jvm->version == 8 ? SLOT_BYTECODE_IN_8 : SLOT_BYTECODE;
}

static bool has_room_for_frame(const Jvm *jvm, JavaCaller at) {
    return at.fp % WORD == 0 && at.fp > at.sp && at.fp - at.sp >= (uint64_t)-bytecode_slot(jvm) * WORD;
}

bool interpreter_read_frame(const Jvm *jvm, const Walk *walk, JavaCaller at, InterpretedFrame *frame) {
    *frame = (InterpretedFrame){
        word_at(walk, at.fp, SLOT_METHOD),
        word_at(walk, at.fp, bytecode_slot(jvm)),
        {word_at(walk, at.fp, SLOT_RETURN), word_at(walk, at.fp, SLOT_CALLER_SP), word_at(walk, at.fp, 0)},
    };
    return has_room_for_frame(jvm, at) && frame->method && frame->caller.sp - at.fp < MAX_ARGUMENTS_BYTES;
}

unsigned interpreter_guess(Jvm *jvm, const Walk *walk, InterpreterPhase phase, InterpretedFrame *guesses) {
    const uint64_t *registers = walk->at.registers;
    JavaCaller at = {registers[R_PC], registers[R_SP], registers[R_FP]};
    uint64_t method = walk->at.unknown & 1U << R_BX ? 0 : registers[R_BX];
    unsigned n_guesses = 0;

    if (phase == INTERPRETER_ARRIVING) {
        for (int slot = 0; slot <= MAX_SCRATCH_WORDS; slot++) {
            guesses[n_guesses++] = (InterpretedFrame){method, 0, {word_at(walk, at.sp, slot), registers[R_13], at.fp}};
            if (!slot && !walk->at.is_return)
                guesses[n_guesses++] = (InterpretedFrame){method, 0, {registers[R_AX], registers[R_13], at.fp}};
        }
    } else if (phase == INTERPRETER_BUILDING && !has_room_for_frame(jvm, at)) {
        uint64_t caller_sp = at.sp < at.fp ? word_at(walk, at.fp, SLOT_CALLER_SP) : registers[R_13];

        guesses[n_guesses++] =
            (InterpretedFrame){method, 0, {word_at(walk, at.fp, SLOT_RETURN), caller_sp, word_at(walk, at.fp, 0)}};
    } else if (phase == INTERPRETER_LEAVING && !walk->at.is_return) {
        guesses[n_guesses] = (InterpretedFrame){0};
        n_guesses += run_exit(jvm, at.pc, walk, &guesses[n_guesses].caller);
    }
    n_guesses += interpreter_read_frame(jvm, walk, at, &guesses[n_guesses]);
    return n_guesses;
}

uint64_t interpreter_live_bytecode(const Walk *walk) {
    return walk->at.unknown & 1U << R_13 ? 0 : walk->at.registers[R_13];
}
