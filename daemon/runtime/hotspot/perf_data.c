#include "perf_data.h"

enum {
    MAX_BYTES = 2 << 20,
    PROLOGUE_USED = 8,
    MAX_TRIES = 4,
    PROLOGUE_ENTRIES = 24, /* where the prologue has the first entry's offset, and then their number */
    TYPE_LONG = 'J',
};

static void add_counter(GHashTable *counters, Cursor entry, uint64_t address) {
    Cursor name = entry;

    cursor_u32(&entry); /* its length */
    cursor_seek(&name, cursor_u32(&entry));
    cursor_u32(&entry); /* the length of a text */
    bool is_number = cursor_u8(&entry) == TYPE_LONG;
    cursor_take(&entry, 3); /* its flags, unit and variability */
    cursor_seek(&entry, cursor_u32(&entry));

    address += entry.position;
    const char *text = is_number ? "" : cursor_string(&entry);
    PerfCounter *counter = g_malloc(sizeof *counter + strlen(text) + 1);
    *counter = (PerfCounter){address, is_number ? (int64_t)cursor_u64(&entry) : 0};
    g_stpcpy(counter->text, text);
    g_hash_table_insert(counters, g_strdup(cursor_string(&name)), counter);
}

GHashTable *perf_data_read(Jvm *jvm) {
    GHashTable *counters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    uint64_t start = vm_load(&jvm->memory, 0, jvm->layout.perf_data);
    uint64_t top = vm_load(&jvm->memory, 0, jvm->layout.perf_data_top);
    size_t size = MIN(top - start, MAX_BYTES);
    g_autofree void *buffer = NULL;
    Cursor all;

    /* A JVM that is starting may have made more counters since its size was read. */
    for (int n_tries = 0; n_tries < MAX_TRIES; n_tries++) {
        buffer = g_realloc(buffer, size);
        all = vm_read(&jvm->memory, start, buffer, size);
        size_t used = MIN(field_get(all, (Field){PROLOGUE_USED, sizeof(uint32_t)}), MAX_BYTES);
        if (used <= size)
            break;
        size = used;
    }
    cursor_seek(&all, PROLOGUE_ENTRIES);
    cursor_seek(&all, cursor_u32(&all));
    while (cursor_left(&all)) {
        Cursor length = all;
        uint64_t address = start + all.position;
        Cursor entry = cursor_split(&all, cursor_u32(&length));

        if (!entry.size)
            break;
        add_counter(counters, entry, address);
    }
    return counters;
}
