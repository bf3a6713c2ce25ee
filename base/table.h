/*
 * The hash table of the per-sample path: 64-bit keys and fixed-size values side by side, so that a hit touches one
 * cache line. Entries are never removed singly.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t *slots; /* each is its key plus one, then its value */
    uint32_t slot_words;
    uint32_t n_slots; /* a power of two, or 0 */
    uint32_t n_entries;
} Table;

#define TABLE_OF(type) ((Table){.slot_words = 1 + (sizeof(type) + 7) / 8})

/* Makes one key of several numbers. */
static inline uint64_t table_mix(uint64_t hash, uint64_t number) {
    hash = (hash ^ number) * 0x9e3779b97f4a7c15 + 1;
    return hash ^ hash >> 29;
}

static inline uint64_t *table_probe(const Table *table, uint64_t key) {
    for (uint32_t i = (key * 0x9e3779b97f4a7c15) >> 32;; i++) {
        uint64_t *slot = table->slots + (size_t)(i & (table->n_slots - 1)) * table->slot_words;

        if (slot[0] == key + 1 || !slot[0])
            return slot;
    }
}

/* The value of a key, or NULL. It moves at the next table_add. */
static inline void *table_find(const Table *table, uint64_t key) {
    uint64_t *slot = table->n_slots ? table_probe(table, key) : NULL;

    return slot && slot[0] ? slot + 1 : NULL;
}

/* For a key that the table does not have. */
void *table_add_new(Table *table, uint64_t key);

/* The value of a key, zeroed if the key is new. The key UINT64_MAX is never found again. */
static inline void *table_add(Table *table, uint64_t key) {
    void *value = table_find(table, key);

    return value ? value : table_add_new(table, key);
}

/* Adds the keys of another table. */
void table_add_all(Table *table, const Table *other);

size_t table_size_bytes(const Table *table);

/* Empties the table, calling `clear_value`, if it is given, with each value. */
void table_clear(Table *table, void (*clear_value)(void *value));
