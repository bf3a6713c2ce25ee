#include "go_table.h"

#include "cursor.h"
#include "descriptor.h"
#include "frame.h"
#include "sorted.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    HEADER_BYTES = 72,
    MODULE_TEXT_OFFSET = 176, /* in moduledata, which alone has the start of the code from Go 1.26 */
    FUNCTION_BYTES = 44,
    MAX_SP_TABLE_BYTES = 1024,
    FLAG_WRITES_SP = 2,
};

typedef struct {
    uint32_t start; /* from the start of the code */
    uint32_t record;
} Row;

struct GoTable {
    bool has_start_line;
    uint64_t text;
    uint64_t names, values, records; /* offsets in the file */
    uint64_t n_rows;
    Row *rows; /* and one more, whose start ends the last function */
};

/* The functions of the runtime that a frame's size does not describe. */
static const struct {
    const char *name;
    RuleKind kind;
    RuleFlags flags;
} SPECIAL[] = {
    {"runtime.goexit", RULE_ROOT, 0},
    {"runtime.mstart", RULE_ROOT, 0},
    {"runtime.rt0_go", RULE_ROOT, 0},
    {"runtime.mcall", RULE_ROOT, 0}, /* the scheduler, which runs for no goroutine */
    {"gogo", RULE_ROOT, 0},
    {"runtime.morestack", RULE_OFFSETS, RULE_GO_GROW},
    {"runtime.systemstack", RULE_OFFSETS, RULE_GO_SWITCH},
    {"runtime.cgocallback", RULE_OFFSETS, 0},
    {"runtime.asyncPreempt", RULE_OFFSETS, RULE_SIGNAL},
    {"runtime.sigpanic", RULE_OFFSETS, RULE_SIGNAL},
};

static uint64_t find_text(const Image *image, int fd) {
    const Extent *module = &image->sections[SECTION_GO_MODULE];
    uint64_t text = 0;

    if (module->size > MODULE_TEXT_OFFSET)
        descriptor_read(fd, module->offset + MODULE_TEXT_OFFSET, &text, sizeof text);
    return text ? text : image->sections[SECTION_TEXT].address;
}

GoTable *go_table_load(const Image *image, int fd) {
    const Extent *section = &image->sections[SECTION_GOPCLNTAB];
    uint8_t bytes[HEADER_BYTES];
    Cursor header = cursor_make(bytes, sizeof bytes);
    GoTable table;

    if (section->size < sizeof bytes || descriptor_read(fd, section->offset, bytes, sizeof bytes) < 0)
        return NULL;
    uint32_t magic = cursor_u32(&header);
    cursor_u32(&header); /* the sizes of an instruction and a pointer */
    table.has_start_line = magic == MAGIC_1_20;
    table.n_rows = cursor_u64(&header);
    cursor_u64(&header); /* the number of source files */
    table.text = cursor_u64(&header);
    table.names = section->offset + cursor_u64(&header);
    cursor_take(&header, 16); /* compilation units and source files */
    table.values = section->offset + cursor_u64(&header);
    table.records = section->offset + cursor_u64(&header);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
        table.n_rows > MIN(section->size, MAX_SECTION_BYTES) / sizeof(Row))
        return NULL;
    if (!table.text)
        table.text = find_text(image, fd);
    table.rows = descriptor_load(fd, table.records, (table.n_rows + 1) * sizeof(Row));
    return table.rows ? g_memdup2(&table, sizeof table) : NULL;
}

void go_table_free(GoTable *table) {
    if (table)
        g_free(table->rows);
    g_free(table);
}

/* How far the stack pointer is below the return address, or -1. The table is pairs of steps: value, then address. */
static int64_t find_frame_bytes(int fd, uint64_t table_offset, uint64_t within) {
    uint8_t bytes[MAX_SP_TABLE_BYTES];
    ssize_t n_read = pread(fd, bytes, sizeof bytes, (off_t)table_offset);
    Cursor steps = cursor_make(bytes, MAX(n_read, 0));
    int64_t value = -1;

    for (uint64_t end = 0; end <= within;) {
        uint32_t zigzag = cursor_uleb(&steps);

        if (!zigzag)
            return -1;
        value += zigzag & 1 ? -(int64_t)(zigzag / 2) - 1 : zigzag / 2;
        end += (uint32_t)cursor_uleb(&steps);
    }
    return value;
}

static Rule choose_rule(const char *name, uint8_t flags, int64_t frame_bytes) {
    Rule rule = {.kind = RULE_OFFSETS, .cfa_register = R_SP, .cfa_offset = (int32_t)(frame_bytes + 8)};

    if (frame_bytes < 0 || frame_bytes > INT32_MAX - 8)
        rule.kind = RULE_NONE;
    for (size_t i = 0; i < G_N_ELEMENTS(SPECIAL); i++) {
        if (g_str_equal(name, SPECIAL[i].name)) {
            rule.kind = SPECIAL[i].kind == RULE_ROOT ? RULE_ROOT : rule.kind;
            rule.flags = SPECIAL[i].flags;
            return rule;
        }
    }
    if (!(flags & FLAG_WRITES_SP))
        return rule;
    /* What is left calls C or the vDSO, on the system stack. Those preserve the frame pointer. */
    if (frame_bytes > 0)
        return rule_for_frame_pointer(RULE_DEDUCED);
    rule.flags = RULE_DEDUCED | (g_str_equal(name, "runtime.asmcgocall") ? RULE_GO_SWITCH : 0);
    return rule;
}

bool go_table_find(const GoTable *table, int fd, uint64_t address, GoFunction *function) {
    if (!table || !table->n_rows || address < table->text + table->rows[0].start ||
        address >= table->text + table->rows[table->n_rows].start)
        return false;
    size_t low = SORTED_COUNT(table->n_rows, i, table->text + table->rows[i].start <= address) - 1;

    uint8_t bytes[FUNCTION_BYTES];
    Cursor record = cursor_make(bytes, sizeof bytes);
    if (descriptor_read(fd, table->records + table->rows[low].record, bytes, sizeof bytes) < 0)
        return false;
    cursor_u32(&record); /* its start again */
    uint32_t name = cursor_u32(&record);
    cursor_take(&record, 8); /* its arguments and deferred calls */
    uint32_t sp_table = cursor_u32(&record);
    cursor_take(&record, table->has_start_line ? 21 : 17); /* other tables, and its id */
    uint8_t flags = cursor_u8(&record);

    function->start = table->text + table->rows[low].start;
    function->name = descriptor_load_string(fd, table->names + name, MAX_NAME_BYTES);
    if (!function->name)
        return false;
    int64_t frame_bytes = sp_table ? find_frame_bytes(fd, table->values + sp_table, address - function->start) : -1;
    function->rule = choose_rule(function->name, flags, frame_bytes);
    return true;
}
