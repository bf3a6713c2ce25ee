#include "exit_points.h"

#include "instruction_x86_64.h"
#include "plt.h"
#include "symbol_scan.h"

enum {
    MAX_JUMPS = 256, /* from one piece to another, in one search */
    MAX_PIECE_BYTES = 64 * 1024,
    MAX_RETURNS = 64, /* each is a probe, and takes its time to come off */
};

typedef struct {
    const char *name;
    uint64_t address;
} Export;

static void note_export(void *context, const Definition *definition) {
    Export *wanted = context;

    if (definition->is_function && g_str_equal(definition->name, wanted->name))
        wanted->address = definition->address;
}

/* A library reaches its own exported functions through stubs. 0 for a stub that leads to another file. */
static uint64_t see_through_stub(const Image *image, int fd, uint64_t address) {
    PltStub stub;

    if (!plt_find(image, fd, address, &stub))
        return address;
    g_autofree char *name = stub.target;
    Export wanted = {name, 0};
    if (name)
        symbol_scan_dynamic(image, fd, note_export, &wanted);
    return wanted.address;
}

static bool is_jump(const Instruction *instruction) {
    return instruction->opcode == 0xe9 || instruction->opcode == 0xeb;
}

static bool is_branch(const Instruction *instruction) {
    return (instruction->opcode & ~0xf) == 0x70 || (instruction->opcode & ~0xf) == ESCAPE_0F + 0x80;
}

static bool has_return_address_on_top(const ExitSearch *search, uint64_t address) {
    CfiResult found;

    return cfi_find(search->cfi, search->image, search->fd, address, &found) && found.rule.kind == RULE_OFFSETS &&
           found.rule.cfa_register == R_SP && found.rule.cfa_offset == sizeof address;
}

/* Adds its returns, and the places outside it that it jumps to. False if it is not all instructions. */
static bool read_piece(ExitSearch *search, const CfiResult *piece, GArray *targets) {
    size_t size = MIN(piece->end - piece->start, MAX_PIECE_BYTES);
    g_autofree uint8_t *bytes = g_malloc(size);
    Cursor code = cursor_make(bytes, image_read_at(search->image, search->fd, piece->start, bytes, size));

    for (Instruction instruction; instruction_decode(code, &instruction); cursor_take(&code, instruction.length)) {
        uint64_t address = piece->start + code.position;
        uint64_t target = address + instruction.length + instruction.immediate;

        if (instruction.opcode == 0xc3 && search->returns->len < MAX_RETURNS) {
            if (!has_return_address_on_top(search, address))
                return false;
            g_array_append_val(search->returns, address);
        } else if ((is_jump(&instruction) || is_branch(&instruction)) && targets->len < MAX_JUMPS &&
                   target - piece->start >= size) {
            g_array_append_val(targets, target);
        }
    }
    return piece->start + code.position == piece->end;
}

static bool visit(ExitSearch *search, uint64_t start) {
    for (guint i = 0; i < search->visited->len; i++)
        if (g_array_index(search->visited, uint64_t, i) == start)
            return false;
    g_array_append_val(search->visited, start);
    return true;
}

void exit_points_find(ExitSearch *search, uint64_t function) {
    g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    g_array_append_val(targets, function);
    for (guint i = 0; i < targets->len; i++) {
        uint64_t address = see_through_stub(search->image, search->fd, g_array_index(targets, uint64_t, i));
        guint n_returns = search->returns->len, n_targets = targets->len;
        CfiResult piece;

        if (address && cfi_find(search->cfi, search->image, search->fd, address, &piece) &&
            visit(search, piece.start) && !read_piece(search, &piece, targets)) {
            g_array_set_size(search->returns, n_returns);
            g_array_set_size(targets, n_targets);
        }
    }
}

uint64_t exit_points_forwarded(const Image *image, int fd, uint64_t function) {
    uint8_t bytes[2 * MAX_INSTRUCTION_BYTES];
    Cursor code = cursor_make(bytes, image_read_at(image, fd, function, bytes, sizeof bytes));

    for (Instruction instruction; instruction_decode(code, &instruction);) {
        cursor_take(&code, instruction.length);
        if (is_jump(&instruction))
            return see_through_stub(image, fd, function + code.position + instruction.immediate);
        if (instruction.opcode != ESCAPE_0F + 0x1e) /* endbr64 */
            break;
    }
    return 0;
}
