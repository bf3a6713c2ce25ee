#include "table.h"

#include <glib.h>

enum {
    FIRST_SLOTS = 16
};

size_t table_size_bytes(const Table *table) {
    return (size_t)table->n_slots * table->slot_words * sizeof(uint64_t);
}

static void grow(Table *table) {
    Table old = *table;

    table->n_slots = old.n_slots ? 2 * old.n_slots : FIRST_SLOTS;
    table->slots = g_malloc0(table_size_bytes(table));
    for (size_t i = 0; i < old.n_slots; i++) {
        const uint64_t *slot = old.slots + i * old.slot_words;

        if (slot[0])
            memcpy(table_probe(table, slot[0] - 1), slot, old.slot_words * sizeof *slot);
    }
    g_free(old.slots);
}

void *table_add_new(Table *table, uint64_t key) {
    if (table->n_entries >= table->n_slots / 4 * 3)
        grow(table);
    uint64_t *slot = table_probe(table, key);
    table->n_entries++;
    slot[0] = key + 1;
    /* Only the key UINT64_MAX leaves anything in a free slot. */
    return memset(slot + 1, 0, (table->slot_words - 1) * sizeof *slot);
}

void table_add_all(Table *table, const Table *other) {
    for (size_t i = 0; i < other->n_slots; i++)
        if (other->slots[i * other->slot_words])
            table_add(table, other->slots[i * other->slot_words] - 1);
}

void table_clear(Table *table, void (*clear_value)(void *value)) {
    for (size_t i = 0; clear_value && i < table->n_slots; i++)
        if (table->slots[i * table->slot_words])
            clear_value(table->slots + i * table->slot_words + 1);
    g_free(table->slots);
    *table = (Table){.slot_words = table->slot_words};
}
