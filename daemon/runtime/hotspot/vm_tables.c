#include "vm_tables.h"

#include "symbol_scan.h"

#define PREFIX "gHotSpotVM"

enum {
    MAX_ENTRIES = 4096,
    MAX_NAME_LENGTH = 128,
};

/* The exported variables, which say where each table is and how its entries are laid out. */
typedef struct {
    VmMemory *memory;
    uint64_t load_bias;
    GHashTable *values; /* by their name without the prefix */
} Exports;

static void note_export(void *context, const Definition *definition) {
    Exports *exports = context;

    if (g_str_has_prefix(definition->name, PREFIX))
        g_hash_table_insert(exports->values, g_strdup(definition->name + strlen(PREFIX)),
                            GSIZE_TO_POINTER(vm_load_word(exports->memory, exports->load_bias + definition->address)));
}

static uint64_t value_of(const Exports *exports, const char *name) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(exports->values, name));
}

static uint64_t read_member(const Exports *exports, uint64_t entry, const char *offset_name) {
    return vm_load_word(exports->memory, entry + value_of(exports, offset_name));
}

static const char *read_name(const Exports *exports, uint64_t entry, const char *offset_name, char *buffer) {
    return vm_read_string(exports->memory, read_member(exports, entry, offset_name), buffer, MAX_NAME_LENGTH);
}

static void read_types(const Exports *exports, VmTables *tables) {
    uint64_t entry = value_of(exports, "Types");
    char name[MAX_NAME_LENGTH];

    for (int i = 0; i < MAX_ENTRIES && *read_name(exports, entry, "TypeEntryTypeNameOffset", name); i++) {
        g_hash_table_insert(tables->sizes, g_strdup(name),
                            GSIZE_TO_POINTER(read_member(exports, entry, "TypeEntrySizeOffset")));
        entry += value_of(exports, "TypeEntryArrayStride");
    }
}

static uint8_t size_of(const VmTables *tables, const char *type) {
    while (g_str_has_prefix(type, "volatile ") || g_str_has_prefix(type, "const "))
        type = strchr(type, ' ') + 1;
    size_t size = strchr(type, '*') ? sizeof(uint64_t) : GPOINTER_TO_SIZE(g_hash_table_lookup(tables->sizes, type));
    return size <= sizeof(uint64_t) ? size : 0;
}

static void read_fields(const Exports *exports, VmTables *tables) {
    uint64_t entry = value_of(exports, "Structs");
    char owner[MAX_NAME_LENGTH], text[MAX_NAME_LENGTH];

    for (int i = 0; i < MAX_ENTRIES && *read_name(exports, entry, "StructEntryTypeNameOffset", owner); i++) {
        bool is_static = (uint32_t)read_member(exports, entry, "StructEntryIsStaticOffset");
        Field field = {read_member(exports, entry, is_static ? "StructEntryAddressOffset" : "StructEntryOffsetOffset"),
                       size_of(tables, read_name(exports, entry, "StructEntryTypeStringOffset", text))};

        read_name(exports, entry, "StructEntryFieldNameOffset", text);
        g_hash_table_insert(tables->fields, g_strconcat(owner, "::", text, NULL), g_memdup2(&field, sizeof field));
        if (is_static && field.offset)
            tables->variables =
                (Range){MIN(tables->variables.start, field.offset), MAX(tables->variables.end, field.offset)};
        entry += value_of(exports, "StructEntryArrayStride");
    }
}

VmTables vm_tables_read(VmMemory *memory, const Mapping *library) {
    VmTables tables = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       {UINT64_MAX, 0}};
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Exports exports = {memory, 0, values};
    Image image;

    image_read(library->file->fd, &image);
    if (mapping_load_bias(library, &image, &exports.load_bias))
        symbol_scan_dynamic(&image, library->file->fd, note_export, &exports);
    read_types(&exports, &tables);
    read_fields(&exports, &tables);
    return tables;
}

void vm_tables_clear(VmTables *tables) {
    g_hash_table_unref(tables->fields);
    g_hash_table_unref(tables->sizes);
}
