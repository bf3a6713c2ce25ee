#include "segment.h"

#include <sys/mman.h>

#include "table.h"

enum {
    N_TRAILS = 16,
    TRAIL_FRAMES = 256,
    FRAME_BYTES = 32, /* a guess at each node's share of the frames, which nodes share */
};

/* A thread's last stack from the root. Most of its next one is the same, and needs no look-up. */
typedef struct {
    uint32_t n_frames;
    uint32_t nodes[TRAIL_FRAMES];
    const Frame *frames[TRAIL_FRAMES];
} Trail;

struct SegmentIndex {
    uint32_t serial;
    Table origins;
    Table charged; /* labels and modules, by address */
    Trail trails[N_TRAILS];
    unsigned slot_bits;
    uint32_t slots[]; /* nodes, hashed by all the frames from the root, so that a stack's can be fetched at once */
};

/* Its size is checked before a sample is added, so there is room for one more. */
static size_t max_samples(const Segment *segment) {
    return segment->limit_bytes / sizeof(Sample) + 1;
}

static size_t max_nodes(const Segment *segment) {
    return segment->limit_bytes / (sizeof(Node) + FRAME_BYTES) + MAX_STACK_FRAMES + 2;
}

static size_t arrays_bytes(const Segment *segment) {
    return max_samples(segment) * (sizeof(Sample) + sizeof(Origin *)) + max_nodes(segment) * sizeof(Node);
}

static size_t index_bytes(unsigned slot_bits) {
    return sizeof(SegmentIndex) + (sizeof(uint32_t) << slot_bits);
}

/* What is never filled costs nothing, and what is dropped goes back to the system. */
static void *map_zeros(size_t size_bytes) {
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        g_error("out of memory");
    return memory;
}

Segment *segment_new(size_t limit_bytes) {
    Segment *segment = g_atomic_rc_box_dup(sizeof *segment, &(Segment){.limit_bytes = limit_bytes});
    unsigned slot_bits = g_bit_storage(max_nodes(segment) * 4 / 3);

    segment->samples = map_zeros(arrays_bytes(segment));
    segment->nodes = (Node *)(segment->samples + max_samples(segment));
    segment->origins = (Origin **)(segment->nodes + max_nodes(segment));
    segment->n_nodes = 1;
    segment->first_ns = UINT64_MAX;
    segment->index = map_zeros(index_bytes(slot_bits));
    segment->index->slot_bits = slot_bits;
    segment->index->serial = g_random_int();
    segment->index->origins = TABLE_OF(uint32_t);
    segment->index->charged = TABLE_OF(bool);
    return segment;
}

Segment *segment_adopt(Segment parts) {
    return g_atomic_rc_box_dup(sizeof parts, &parts);
}

void segment_seal(Segment *segment) {
    if (!segment->index)
        return;
    table_clear(&segment->index->origins, NULL);
    table_clear(&segment->index->charged, NULL);
    munmap(segment->index, index_bytes(segment->index->slot_bits));
    segment->index = NULL;
}

Segment *segment_ref(Segment *segment) {
    return g_atomic_rc_box_acquire(segment);
}

static void segment_clear(void *data) {
    Segment *segment = data;

    segment_seal(segment);
    for (uint32_t i = 0; i < segment->n_origins; i++)
        origin_unref(segment->origins[i]);
    if (segment->frames) {
        g_ptr_array_unref(segment->frames);
        g_free(segment->samples);
        g_free(segment->nodes);
        g_free(segment->origins);
        return;
    }
    for (uint32_t i = 1; i < segment->n_nodes; i++)
        frame_unref(segment->nodes[i].frame);
    munmap(segment->samples, arrays_bytes(segment));
}

void segment_unref(Segment *segment) {
    if (segment)
        g_atomic_rc_box_release_full(segment, segment_clear);
}

bool segment_has_room(const Segment *segment) {
    return segment->index && segment->size_bytes < segment->limit_bytes;
}

/* Once a cgroup or a file has gone, only the segment keeps its names alive. */
static bool is_first_use(SegmentIndex *index, const void *shared) {
    return shared && !table_find(&index->charged, (uintptr_t)shared) &&
           table_add_new(&index->charged, (uintptr_t)shared);
}

static void charge_module(Segment *segment, const Module *module) {
    if (is_first_use(segment->index, module))
        segment->size_bytes += module_size_bytes(module);
}

static void charge_origin(Segment *segment, const Origin *origin) {
    segment->size_bytes += sizeof(Origin *) + sizeof *origin;
    if (is_first_use(segment->index, origin->labels))
        segment->size_bytes += labels_size_bytes(origin->labels);
    charge_module(segment, origin->program);
}

static uint32_t add_node(Segment *segment, uint32_t caller, Frame *frame) {
    uint32_t serial = segment->index->serial;

    segment->nodes[segment->n_nodes] = (Node){frame_ref(frame), caller};
    segment->size_bytes += sizeof(Node) + FRAME_BYTES;
    for (uint32_t i = 0; i < frame->n_lines; i++) {
        Function *function = frame->lines[i].function;

        if (atomic_load_explicit(&function->charged_to, memory_order_relaxed) == serial)
            continue;
        atomic_store_explicit(&function->charged_to, serial, memory_order_relaxed);
        segment->size_bytes += function_size_bytes(function);
        charge_module(segment, frame->module);
    }
    return segment->n_nodes++;
}

static uint64_t hash_path(uint64_t caller_hash, const Frame *frame) {
    return table_mix(caller_hash, (uintptr_t)frame);
}

static uint32_t *find_slot(SegmentIndex *index, uint64_t hash) {
    return &index->slots[hash & ((1U << index->slot_bits) - 1)];
}

static uint32_t intern_node(Segment *segment, uint64_t hash, uint32_t caller, Frame *frame) {
    for (;; hash++) {
        uint32_t *slot = find_slot(segment->index, hash);

        if (!*slot)
            *slot = add_node(segment, caller, frame);
        if (segment->nodes[*slot].frame == frame && segment->nodes[*slot].caller == caller)
            return *slot;
    }
}

/* Each of these is a miss of the cache, and would otherwise be waited for in its turn. */
static void prefetch_leaves(Segment *segment, uint64_t caller_hash, Frame *const *frames, uint32_t n_leaves) {
    uint64_t hash = caller_hash;

    for (uint32_t i = n_leaves; i-- > 0;)
        __builtin_prefetch(find_slot(segment->index, hash = hash_path(hash, frames[i])));
    hash = caller_hash;
    for (uint32_t i = n_leaves; i-- > 0;) {
        uint32_t node = *find_slot(segment->index, hash = hash_path(hash, frames[i]));

        __builtin_prefetch(node ? (void *)&segment->nodes[node] : frames[i]->lines[0].function);
    }
}

static uint32_t intern_stack(Segment *segment, Trail *trail, const Stack *stack) {
    Frame *const *past_root = stack->frames + stack->n_frames;
    uint32_t depth = 0;
    uint64_t hash = 0;

    while (depth < MIN(trail->n_frames, stack->n_frames) && trail->frames[depth] == *(past_root - 1 - depth))
        hash = hash_path(hash, trail->frames[depth++]);
    prefetch_leaves(segment, hash, stack->frames, stack->n_frames - depth);
    uint32_t node = depth ? trail->nodes[depth - 1] : 0;
    for (; depth < stack->n_frames; depth++) {
        Frame *frame = *(past_root - 1 - depth);

        node = intern_node(segment, hash = hash_path(hash, frame), node, frame);
        if (depth < TRAIL_FRAMES) {
            trail->frames[depth] = frame;
            trail->nodes[depth] = node;
        }
    }
    trail->n_frames = MIN(stack->n_frames, TRAIL_FRAMES);
    return node;
}

static uint32_t intern_origin(Segment *segment, Origin *origin) {
    uint32_t *number = table_add(&segment->index->origins, (uintptr_t)origin);

    if (!*number) {
        segment->origins[segment->n_origins++] = origin_ref(origin);
        charge_origin(segment, origin);
        *number = segment->n_origins;
    }
    return *number - 1;
}

void segment_add(Segment *segment, Sample sample, Origin *origin, const Stack *stack) {
    sample.node = intern_stack(segment, &segment->index->trails[origin->tid % N_TRAILS], stack);
    sample.origin = intern_origin(segment, origin);
    sample.is_complete = stack->is_complete;
    sample.is_named = stack->n_frames && stack->frames[0]->lines[0].function->is_named;
    segment->samples[segment->n_samples++] = sample;
    segment->first_ns = MIN(segment->first_ns, sample.time_ns);
    segment->last_ns = MAX(segment->last_ns, sample.time_ns);
    segment->size_bytes += sizeof sample;
}
