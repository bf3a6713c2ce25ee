#include "jit_names.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "descriptor.h"
#include "ranges.h"
#include "table.h"

enum {
    BUCKET_BITS = 16, /* entries are sorted within a bucket of addresses, so that adding one moves few others */
    MAX_CODE_BYTES = 1 << 28,
    MAX_ENTRIES = 1 << 19,
    MAX_BUCKETS = 1 << 16,
    MAX_PROMISES = 1 << 14,
};

/*
 * An entry that spans thousands of buckets, or joins thousands of others in one, takes a thousand times the usual work,
 * and a file can hold millions. So each entry earns some work, in units of one entry moved, and none is added on debt.
 */
enum {
    WORK_A_BUCKET = 256,
    WORK_EARNED = 4096, /* twice what trampolines of 16 bytes take, side by side */
    WORK_AT_START = 1 << 26,
};

typedef struct {
    Range range;
    uint64_t name_offset;
    uint32_t name_length;
    uint32_t name_hash;
    Frame *frame;
} Entry;

struct JitNames {
    Table buckets; /* of arrays of Entry */
    size_t n_entries;
    Module *module;
    Counters *counters;
    GHashTable *promises; /* frames, by address */
    bool has_news;        /* for them */
    int64_t work_left;
};

JitNames *jit_names_new(Counters *counters) {
    JitNames *names = g_new(JitNames, 1);

    *names = (JitNames){TABLE_OF(GArray *),
                        0,
                        module_new("[jit]", NULL, false),
                        counters,
                        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)frame_unref),
                        .work_left = WORK_AT_START};
    return names;
}

static void clear_bucket(void *slot) {
    g_array_unref(*(GArray **)slot);
}

void jit_names_clear(JitNames *names) {
    table_clear(&names->buckets, clear_bucket);
    names->n_entries = 0;
}

void jit_names_free(JitNames *names) {
    if (!names)
        return;
    jit_names_clear(names);
    module_unref(names->module);
    g_hash_table_unref(names->promises);
    g_free(names);
}

static void forget_frame(void *entry) {
    ((Entry *)entry)->frame = NULL;
}

static void clear_entry(void *entry) {
    frame_unref(((Entry *)entry)->frame);
}

static void add(JitNames *names, Entry entry, uint64_t start, uint64_t size_bytes) {
    if (size_bytes > MAX_CODE_BYTES || start > INT64_MAX) {
        counters_add(names->counters, COUNTER_JIT_ENTRIES_DAMAGED, 1);
        return;
    }
    names->has_news = true;
    names->work_left += WORK_EARNED;
    bool is_in_debt = names->work_left < 0;
    /* Starting afresh loses old names. Leaving new ones out would let old ones stand for other code. */
    if (names->n_entries >= MAX_ENTRIES || names->buckets.n_entries >= MAX_BUCKETS || is_in_debt) {
        counters_add(names->counters, COUNTER_JIT_ENTRIES_DROPPED, names->n_entries + is_in_debt);
        jit_names_clear(names);
    }
    for (uint64_t end = start + size_bytes; start < end && !is_in_debt; start = entry.range.end) {
        GArray **bucket = table_add(&names->buckets, start >> BUCKET_BITS);

        if (!*bucket) {
            *bucket = g_array_new(FALSE, FALSE, sizeof(Entry));
            g_array_set_clear_func(*bucket, clear_entry);
        }
        entry.range = (Range){start, MIN(end, ((start >> BUCKET_BITS) + 1) << BUCKET_BITS)};
        names->work_left -= WORK_A_BUCKET + (*bucket)->len;
        names->n_entries -= (*bucket)->len;
        ranges_add(*bucket, &entry, forget_frame);
        names->n_entries += (*bucket)->len;
    }
}

void jit_names_add(JitNames *names, uint64_t start, uint64_t size_bytes, const char *name, size_t length,
                   uint64_t offset) {
    length = MIN(length, MAX_NAME_BYTES);
    add(names, (Entry){.name_offset = offset, .name_length = length, .name_hash = XXH3_64bits(name, length)}, start,
        size_bytes);
}

static Entry *find(const JitNames *names, uint64_t address) {
    GArray **bucket = table_find(&names->buckets, address >> BUCKET_BITS);

    return bucket ? ranges_find(*bucket, address) : NULL;
}

void jit_names_move(JitNames *names, uint64_t from, uint64_t to, uint64_t size_bytes) {
    const Entry *old = find(names, from);

    if (old)
        add(names, (Entry){{0}, old->name_offset, old->name_length, old->name_hash, NULL}, to, size_bytes);
}

int jit_names_find(JitNames *names, int fd, uint64_t address, Frame **ret) {
    Entry *entry = find(names, address);

    if (!entry)
        return -ENOENT;
    if (!entry->frame) {
        g_autofree char *name = descriptor_load(fd, entry->name_offset, entry->name_length);

        if (!name || (uint32_t)XXH3_64bits(name, entry->name_length) != entry->name_hash)
            return -ESTALE;
        entry->frame = frame_new_plain(names->module, name, true);
    }
    *ret = entry->frame;
    return 0;
}

Frame *jit_names_promise(JitNames *names, uint64_t address) {
    Frame *frame = g_hash_table_lookup(names->promises, (void *)address);

    if (!frame && g_hash_table_size(names->promises) < MAX_PROMISES)
        g_hash_table_insert(names->promises, (void *)address, frame = frame_new_promised(names->module));
    return frame;
}

void jit_names_keep_promises(JitNames *names, int fd) {
    GHashTableIter next;
    void *address, *promised;
    Frame *named;

    for (g_hash_table_iter_init(&next, names->promises);
         names->has_news && g_hash_table_iter_next(&next, &address, &promised);) {
        if (jit_names_find(names, fd, (uint64_t)address, &named) >= 0) {
            frame_keep_promise(promised, named->lines[0].function);
            g_hash_table_iter_remove(&next);
        }
    }
    names->has_news = false;
}

bool jit_names_has_promises(const JitNames *names) {
    return names && g_hash_table_size(names->promises);
}
