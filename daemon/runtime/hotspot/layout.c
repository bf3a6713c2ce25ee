#include "layout.h"

enum {
    MAX_NAMES = 4
};

static const struct {
    size_t offset;
    bool is_needed;
    uint8_t usual_bytes;
    const char *names[MAX_NAMES];
} FIELDS[] = {
#define X(member, is_needed, usual_bytes, ...) {offsetof(Layout, member), is_needed, usual_bytes, {__VA_ARGS__}},
    LAYOUT_FIELDS(X)
#undef X
};

static const struct {
    size_t offset;
    const char *names[MAX_NAMES];
} SIZES[] = {
#define X(member, ...) {offsetof(Layout, member), {__VA_ARGS__}},
    LAYOUT_SIZES(X)
#undef X
};

static void *find_any(GHashTable *table, const char *const *names) {
    void *found = NULL;

    for (int i = 0; i < MAX_NAMES && names[i] && !found; i++)
        found = g_hash_table_lookup(table, names[i]);
    return found;
}

const char *layout_fill(Layout *layout, const VmTables *tables) {
    *layout = (Layout){.variables = tables->variables};
    for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++) {
        const Field *field = find_any(tables->fields, FIELDS[i].names);

        if (field)
            G_STRUCT_MEMBER(Field, layout, FIELDS[i].offset) =
                (Field){field->offset, field->size_bytes ? field->size_bytes : FIELDS[i].usual_bytes};
        else if (FIELDS[i].is_needed)
            return FIELDS[i].names[0];
    }
    for (size_t i = 0; i < G_N_ELEMENTS(SIZES); i++) {
        size_t size = GPOINTER_TO_SIZE(find_any(tables->sizes, SIZES[i].names));

        if (!size || size > MAX_STRUCTURE_BYTES)
            return SIZES[i].names[0];
        G_STRUCT_MEMBER(size_t, layout, SIZES[i].offset) = size;
    }
    return NULL;
}
