#include "code_cache.h"

#include "clock.h"
#include "table.h"

/* A blob that was there this shortly before a sample may be the one that it met. */
#define RECENT_NS (200 * NS_PER_MS)
#define CHURN_NS (10 * NS_PER_SECOND)

enum {
    MAX_HEAPS = 8,
    MAX_HOPS = 4096, /* through the segment map, which merging leaves with short ones */
    FREE_SEGMENT = 0xff,
    MAX_FRAME_WORDS = 1 << 16,
    MAX_SEGMENT_BITS = 12,
    MAX_BLOBS = 1 << 20,
    ENTRY_BCI = -1, /* of a method that is not compiled for on-stack replacement */
};

typedef struct {
    uint64_t address;
    Range range;
    uint64_t segment_map;
    unsigned segment_bits;
} Heap;

typedef struct {
    Range range;
    Blob *blob;
} Entry;

struct CodeCache {
    Jvm *jvm;
    Heap heaps[MAX_HEAPS];
    unsigned n_heaps;
    uint64_t heaps_read_ns;
    uint64_t churned_ns;
    GArray *entries;
};

static void hold(void *entry) {
    g_rc_box_acquire(((Entry *)entry)->blob);
}

static void release(void *entry) {
    g_rc_box_release(((Entry *)entry)->blob);
}

CodeCache *code_cache_new(Jvm *jvm) {
    CodeCache *cache = g_new0(CodeCache, 1);

    cache->jvm = jvm;
    cache->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_array_set_clear_func(cache->entries, release);
    return cache;
}

void code_cache_free(CodeCache *cache) {
    if (cache)
        g_array_unref(cache->entries);
    g_free(cache);
}

void code_cache_forget(CodeCache *cache) {
    g_array_set_size(cache->entries, 0);
}

bool code_cache_is_churning(const CodeCache *cache) {
    return cache->churned_ns && cache->jvm->memory.since_ns < cache->churned_ns + CHURN_NS;
}

static void read_heaps(CodeCache *cache) {
    const Layout *layout = &cache->jvm->layout;
    VmMemory *memory = &cache->jvm->memory;
    uint64_t list = vm_load(memory, 0, layout->heaps);
    bool is_single = layout->only_heap.size_bytes;
    uint64_t n_heaps = is_single ? 1 : vm_load(memory, list, layout->array_length);

    cache->heaps_read_ns = clock_now_ns();
    for (unsigned i = 0; i < MIN(n_heaps, MAX_HEAPS); i++) {
        uint64_t address =
            is_single ? list : vm_load_word(memory, vm_load(memory, list, layout->array_data) + i * sizeof list);
        uint64_t space = address + layout->heap_memory.offset;
        uint64_t segment_bits = vm_load(memory, address, layout->heap_segment_bits);
        Heap heap = {address,
                     {vm_load(memory, space, layout->space_start), vm_load(memory, space, layout->space_limit)},
                     vm_load(memory, address + layout->heap_segment_map.offset, layout->space_start),
                     MIN(segment_bits, MAX_SEGMENT_BITS)};

        if (!heap.segment_map)
            return;
        cache->heaps[i] = heap;
        cache->n_heaps = i + 1;
    }
}

static const Heap *find_heap(const CodeCache *cache, uint64_t address) {
    for (const Heap *heap = cache->heaps; heap < cache->heaps + cache->n_heaps; heap++)
        if (address >= heap->range.start && address < heap->range.end)
            return heap;
    return NULL;
}

bool code_cache_contains(CodeCache *cache, uint64_t address) {
    if (!find_heap(cache, address) && cache->heaps_read_ns < cache->jvm->memory.since_ns)
        read_heaps(cache);
    return find_heap(cache, address);
}

/* Each byte of the map says how many segments to go back, on the way to the first of a block. */
static uint64_t find_block(VmMemory *memory, const Heap *heap, uint64_t address) {
    uint64_t segment = (address - heap->range.start) >> heap->segment_bits;

    for (int i = 0; i < MAX_HOPS; i++) {
        uint8_t hop;

        if (vm_read(memory, heap->segment_map + segment, &hop, sizeof hop).failed || hop == FREE_SEGMENT ||
            hop > segment)
            break;
        if (!hop)
            return heap->range.start + (segment << heap->segment_bits);
        segment -= hop;
    }
    return 0;
}

/* Releases keep changing pointers into offsets and back. */
static uint64_t place_of(Cursor header, Field field, uint64_t base) {
    return field.size_bytes == sizeof(uint64_t) ? field_get(header, field) : base + field_get_signed(header, field);
}

static void parse_method(const Layout *layout, Cursor header, Blob *blob) {
    uint64_t start = blob->range.start;
    uint64_t immutable =
        layout->nmethod_immutable_data.size_bytes ? field_get(header, layout->nmethod_immutable_data) : start;
    uint64_t mutable = layout->blob_mutable_data.size_bytes ? field_get(header, layout->blob_mutable_data) : start;

    blob->kind = BLOB_METHOD;
    blob->method = field_get(header, layout->nmethod_method);
    blob->id = field_get(header, layout->nmethod_id);
    blob->level = field_get(header, layout->nmethod_level);
    blob->is_osr = field_get_signed(header, layout->nmethod_entry_bci) != ENTRY_BCI;
    blob->is_in_use = field_get(header, layout->nmethod_state) == 0;
    blob->original_pc_offset = (int32_t)field_get_signed(header, layout->nmethod_original_pc);
    blob->entry = place_of(header, layout->nmethod_entry, blob->code);
    blob->stubs = place_of(header, layout->nmethod_stubs, start);
    blob->deopt_handlers[0] = place_of(header, layout->nmethod_deopt, start);
    blob->deopt_handlers[1] = place_of(header, layout->nmethod_deopt_mh, start);
    blob->oop_maps = field_get(header, layout->blob_oop_maps);
    blob->records = (Range){place_of(header, layout->nmethod_records, immutable),
                            place_of(header, layout->nmethod_records_end, immutable)};
    blob->scopes = place_of(header, layout->nmethod_scopes, immutable);
    blob->metadata = place_of(header, layout->nmethod_metadata, mutable);
}

/* 0 for a block that is free. */
static uint64_t identify(const Layout *layout, Cursor block, BlobKind kind, Cursor *ret_header) {
    bool is_used = field_get(block, layout->block_used);

    cursor_seek(&block, layout->block_bytes);
    *ret_header = cursor_split(&block, cursor_left(&block));
    uint64_t hash = table_mix(field_get(*ret_header, layout->blob_name), field_get(*ret_header, layout->blob_size));
    return is_used ? table_mix(hash, kind == BLOB_METHOD ? field_get(*ret_header, layout->nmethod_id) : 0) | 1 : 0;
}

static bool read_blob(Jvm *jvm, uint64_t block_address, Blob *blob) {
    const Layout *layout = &jvm->layout;
    uint8_t buffer[2 * MAX_STRUCTURE_BYTES];
    Cursor block = vm_read(&jvm->memory, block_address, buffer, layout->block_bytes + layout->nmethod_bytes);
    uint64_t start = block_address + layout->block_bytes;
    char name[MAX_BLOB_NAME_BYTES];
    Cursor header;

    if (!identify(layout, block, BLOB_STUBS, &header))
        return false;
    int64_t frame_words = field_get_signed(header, layout->blob_frame_words);
    *blob = (Blob){
        .range = {start, start + field_get(header, layout->blob_size)},
        .frame_bytes = frame_words > 0 && frame_words < MAX_FRAME_WORDS ? frame_words * sizeof(uint64_t) : 0,
        .code = place_of(header, layout->blob_code, start),
        .checked_ns = clock_now_ns(),
    };
    blob->frame_complete = blob->code + field_get_signed(header, layout->blob_frame_complete);
    vm_read_string(&jvm->memory, field_get(header, layout->blob_name), name, sizeof name);
    if (g_str_equal(name, "nmethod") || g_str_equal(name, "native nmethod")) {
        parse_method(layout, header, blob);
    } else {
        blob->kind = g_str_equal(name, "Interpreter") ? BLOB_INTERPRETER : BLOB_STUBS;
        g_strlcpy(blob->name, name, sizeof blob->name);
    }
    blob->identity = identify(layout, block, blob->kind, &header);
    return *name && blob->range.end > start;
}

bool code_cache_check(CodeCache *cache, Blob *blob) {
    const Layout *layout = &cache->jvm->layout;
    VmMemory *memory = &cache->jvm->memory;
    uint8_t buffer[2 * MAX_STRUCTURE_BYTES];
    Cursor header;

    if (blob->is_gone || blob->checked_ns > memory->since_ns)
        return !blob->is_gone;
    size_t size = layout->block_bytes + layout->nmethod_bytes;
    uint64_t now_ns = clock_now_ns();
    /* What was known stays the best answer once the JVM has ended. */
    if (process_read(memory->process, blob->range.start - layout->block_bytes, buffer, size) == size)
        blob->is_gone = identify(layout, cursor_make(buffer, size), blob->kind, &header) != blob->identity;
    if (!blob->is_gone) {
        blob->checked_ns = now_ns;
        return true;
    }
    if (blob->kind == BLOB_METHOD && blob->checked_ns + BLOB_TRUST_NS > memory->since_ns)
        cache->churned_ns = now_ns;
    if (blob->kind == BLOB_METHOD && blob->checked_ns + RECENT_NS > memory->since_ns)
        blob->trusted_ns = now_ns;
    return false;
}

Blob *code_cache_find(CodeCache *cache, uint64_t address) {
    const Entry *entry = ranges_find(cache->entries, address);
    const Heap *heap = find_heap(cache, address);
    Blob blob;

    if (entry && code_cache_check(cache, entry->blob))
        return entry->blob;
    uint64_t block = heap ? find_block(&cache->jvm->memory, heap, address) : 0;
    if (!block || !read_blob(cache->jvm, block, &blob) || address < blob.code || address >= blob.range.end)
        return NULL;
    blob.trusted_ns = entry ? entry->blob->trusted_ns : 0;
    Entry added = {blob.range, g_rc_box_dup(sizeof blob, &blob)};
    ranges_add(cache->entries, &added, hold);
    return added.blob;
}

void code_cache_visit(CodeCache *cache, void (*visit)(void *context, const Blob *blob), void *context) {
    const Layout *layout = &cache->jvm->layout;
    VmMemory *memory = &cache->jvm->memory;
    unsigned n_left = MAX_BLOBS;

    read_heaps(cache);
    for (const Heap *heap = cache->heaps; heap < cache->heaps + cache->n_heaps; heap++) {
        uint64_t end = vm_load(memory, heap->address + layout->heap_memory.offset, layout->space_end);

        for (uint64_t block = heap->range.start, length = 1; block < end && length && n_left; n_left--) {
            Blob blob;

            length = find_block(memory, heap, block) == block ? vm_load(memory, block, layout->block_length) : 0;
            if (length && read_blob(cache->jvm, block, &blob) && blob.kind == BLOB_METHOD)
                visit(context, &blob);
            block += length << heap->segment_bits;
        }
    }
}
