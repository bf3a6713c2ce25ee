#include "block_writer.h"

#include "leb128.h"
#include "piece.h"
#include "table.h"
#include "text_hash.h"

/* Everything is numbered from 1 in the order of its definition. A reference of 0 means that a definition follows. */
typedef struct {
    uint32_t id;
    FunctionMemory memory;
} FunctionEntry;

typedef struct {
    uint32_t id;
    OriginMemory memory;
} OriginEntry;

typedef struct {
    uint32_t id;
    uint32_t frame;
} NodeEntry;

struct BlockWriter {
    GString *columns[N_COLUMNS];
    BlockSummary summary;
    bool merges;
    uint64_t seed;
    uint32_t n_origins_before, n_samples_before;
    uint64_t last_step;
    struct {
        uint64_t pid, start_time_ns;
    } last_origin;
    Table modules, programs, functions, frames, label_sets, origins; /* by a hash of their contents */
    Table edges;     /* the rank of a frame among those that another calls */
    GArray *n_edges; /* by frame */
    Table nodes;     /* by caller and frame */
    Table leaves;
    Table source_nodes;  /* by their number in the segment */
    Table source_things; /* by address: a frame's id, an origin's hash */
    GArray *path;
};

BlockWriter *block_writer_new(bool merges) {
    BlockWriter *writer = g_new(BlockWriter, 1);

    *writer = (BlockWriter){
        .summary.first_ns = UINT64_MAX,
        .merges = merges,
        .seed = (uint64_t)g_random_int() << 32 | g_random_int(),
        .functions = TABLE_OF(FunctionEntry),
        .origins = TABLE_OF(OriginEntry),
        .n_edges = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1),
        .source_nodes = TABLE_OF(NodeEntry),
        .source_things = TABLE_OF(uint64_t),
        .path = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    writer->modules = writer->programs = writer->frames = writer->label_sets = writer->edges = writer->nodes =
        writer->leaves = TABLE_OF(uint32_t);
    for (Column column = 0; column < N_COLUMNS; column++)
        writer->columns[column] = g_string_new(NULL);
    return writer;
}

void block_writer_leave(BlockWriter *writer) {
    table_clear(&writer->source_nodes, NULL);
    table_clear(&writer->source_things, NULL);
}

void block_writer_free(BlockWriter *writer) {
    if (!writer)
        return;
    Table *tables[] = {&writer->modules, &writer->programs, &writer->functions, &writer->frames, &writer->label_sets,
                       &writer->origins, &writer->edges,    &writer->nodes,     &writer->leaves};

    block_writer_leave(writer);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        table_clear(tables[i], NULL);
    for (Column column = 0; column < N_COLUMNS; column++)
        g_string_free(writer->columns[column], TRUE);
    g_array_unref(writer->n_edges);
    g_array_unref(writer->path);
    g_free(writer);
}

static void put(BlockWriter *writer, Column column, uint64_t number) {
    leb128_append(writer->columns[column], number);
}

static void put_change(BlockWriter *writer, Column column, uint64_t number, uint64_t before) {
    put(writer, column, zigzag_encode((int64_t)(number - before)));
}

static void put_text(BlockWriter *writer, Column column, const char *text) {
    g_string_append_len(writer->columns[column], text, (gssize)strlen(text) + 1);
}

static uint64_t hash_module(const Module *module, uint64_t seed) {
    return text_hash(module->path,
                     text_hash(module->build_id, table_mix(table_mix(seed, module->has_offsets), module->stamp)));
}

static uint64_t hash_function(const Function *function, uint64_t seed) {
    return XXH3_64bits_withSeed(function->name, function->file + strlen(function->file) - function->name,
                                table_mix(seed, function->is_named));
}

static uint64_t hash_labels(const Labels *labels, uint64_t seed) {
    for (char **text = labels ? labels->texts : NULL; text && *text; text++)
        seed = text_hash(*text, seed);
    return seed;
}

/* Writes a reference to an entry that starts with its id. Returns the entry, and whether it must now be defined. */
static void *refer(BlockWriter *writer, Column column, Table *table, uint64_t hash, bool *ret_is_new) {
    uint32_t *id = table_add(table, hash);

    put(writer, column, *id);
    *ret_is_new = !*id;
    *id = *id ? *id : table->n_entries;
    return id;
}

static void put_module(BlockWriter *writer, Table *table, Column references, Column definitions, const Module *module) {
    bool is_new;

    refer(writer, references, table, hash_module(module, writer->seed), &is_new);
    if (!is_new)
        return;
    put_text(writer, definitions, module->path);
    put_text(writer, definitions, module->build_id);
    put(writer, definitions, module->has_offsets);
    put(writer, definitions, module->stamp);
}

static FunctionMemory *put_function(BlockWriter *writer, const Function *function) {
    bool is_new;
    FunctionEntry *entry =
        refer(writer, COLUMN_LINE_FUNCTIONS, &writer->functions, hash_function(function, writer->seed), &is_new);

    if (is_new) {
        bool extends = g_str_has_prefix(function->system_name, function->name);

        put(writer, COLUMN_FILES, function->is_named * FUNCTION_IS_NAMED | extends * FUNCTION_EXTENDS_NAME);
        put_text(writer, COLUMN_FILES, function->file);
        put_text(writer, COLUMN_NAMES, function->name);
        put_text(writer, COLUMN_NAME_TAILS, function->system_name + (extends ? strlen(function->name) : 0));
    }
    return &entry->memory;
}

static void define_frame(BlockWriter *writer, const Frame *frame) {
    put(writer, COLUMN_FRAME_SHAPES, frame->n_lines - 1);
    put_module(writer, &writer->modules, COLUMN_FRAME_MODULES, COLUMN_MODULES, frame->module);
    for (uint32_t i = frame->n_lines; i-- > 0;) {
        FunctionMemory *memory = put_function(writer, frame->lines[i].function);

        put_change(writer, COLUMN_LINE_NUMBERS, frame->lines[i].number, memory->line);
        memory->line = frame->lines[i].number;
        if (i == frame->n_lines - 1) {
            put_change(writer, COLUMN_FRAME_OFFSETS, frame->offset, memory->offset);
            memory->offset = frame->offset;
        }
    }
}

/* A frame that gets its id here must be defined next. */
static uint32_t number_frame(BlockWriter *writer, const Frame *frame) {
    uint64_t *known = table_add(&writer->source_things, (uintptr_t)frame);

    if (*known)
        return *known;
    uint64_t hash = hash_module(frame->module, table_mix(writer->seed, frame->offset));
    for (uint32_t i = 0; i < frame->n_lines; i++)
        hash = hash_function(frame->lines[i].function, table_mix(hash, frame->lines[i].number));
    uint32_t *id = table_add(&writer->frames, hash);
    return *known = *id = *id ? *id : writer->frames.n_entries;
}

/* A frame calls few others, so its rank among them says which in a bit or two. */
static void put_edge(BlockWriter *writer, uint32_t caller_frame, uint32_t id, const Frame *frame) {
    uint32_t *rank = table_add(&writer->edges, (uint64_t)caller_frame << 32 | id);
    bool is_new_frame = id == writer->n_edges->len;

    put(writer, COLUMN_EDGES, *rank);
    if (*rank)
        return;
    *rank = ++g_array_index(writer->n_edges, uint32_t, caller_frame);
    put(writer, COLUMN_EDGE_FRAMES, is_new_frame ? 0 : id);
    if (is_new_frame) {
        g_array_set_size(writer->n_edges, id + 1);
        define_frame(writer, frame);
    }
}

/* Goes down the stack for as long as the block has it. Leaves the nodes that it lacks in `path`, leaf first. */
static NodeEntry find_caller(BlockWriter *writer, const Node *nodes, uint32_t node) {
    GArray *path = g_array_set_size(writer->path, 0);
    const NodeEntry *known = NULL;

    for (; node && !(known = table_find(&writer->source_nodes, node)); node = nodes[node].caller)
        g_array_append_val(path, node);
    NodeEntry caller = known ? *known : (NodeEntry){0};
    for (; writer->merges && path->len; g_array_set_size(path, path->len - 1)) {
        node = g_array_index(path, uint32_t, path->len - 1);
        uint32_t frame = number_frame(writer, nodes[node].frame);
        const uint32_t *id = table_find(&writer->nodes, (uint64_t)caller.id << 32 | frame);

        if (!id)
            break;
        caller = *(NodeEntry *)table_add(&writer->source_nodes, node) = (NodeEntry){*id, frame};
    }
    return caller;
}

static void put_stack(BlockWriter *writer, const Node *nodes, const Sample *sample) {
    NodeEntry caller = find_caller(writer, nodes, sample->node);
    guint length = writer->path->len;
    uint64_t leaf = length ? writer->summary.n_nodes + length : caller.id;
    bool is_new;

    refer(writer, COLUMN_STACKS, &writer->leaves, 2 * leaf + sample->is_complete, &is_new);
    if (!is_new)
        return;
    put(writer, COLUMN_CALLERS, caller.id);
    put(writer, COLUMN_CHAIN_LENGTHS, 2 * length + !sample->is_complete);
    while (length--) {
        uint32_t node = g_array_index(writer->path, uint32_t, length);
        NodeEntry entry = {++writer->summary.n_nodes, number_frame(writer, nodes[node].frame)};

        put_edge(writer, caller.frame, entry.frame, nodes[node].frame);
        if (writer->merges)
            *(uint32_t *)table_add(&writer->nodes, (uint64_t)caller.id << 32 | entry.frame) = entry.id;
        caller = *(NodeEntry *)table_add(&writer->source_nodes, node) = entry;
    }
}

static void define_origin(BlockWriter *writer, const Origin *origin) {
    bool is_new;

    put_change(writer, COLUMN_ORIGINS, origin->pid, writer->last_origin.pid);
    put_change(writer, COLUMN_ORIGINS, origin->tid, origin->pid);
    put_change(writer, COLUMN_ORIGINS, origin->start_time_ns, writer->last_origin.start_time_ns);
    writer->last_origin.pid = origin->pid;
    writer->last_origin.start_time_ns = origin->start_time_ns;
    put(writer, COLUMN_ORIGINS, origin->owner.uid + 1);
    put(writer, COLUMN_ORIGINS, origin->owner.gid + 1);
    put_text(writer, COLUMN_ORIGINS, origin->comm);
    put_text(writer, COLUMN_ORIGINS, origin->thread);
    refer(writer, COLUMN_ORIGINS, &writer->label_sets, hash_labels(origin->labels, writer->seed), &is_new);
    if (is_new) {
        guint n_texts = origin->labels ? g_strv_length(origin->labels->texts) : 0;

        put(writer, COLUMN_ORIGINS, n_texts / 2);
        for (guint i = 0; i < n_texts; i++)
            put_text(writer, COLUMN_ORIGINS, origin->labels->texts[i]);
    }
    put(writer, COLUMN_ORIGINS, origin->program != NULL);
    if (origin->program)
        put_module(writer, &writer->programs, COLUMN_ORIGINS, COLUMN_ORIGINS, origin->program);
    pid_filter_add(writer->summary.pids, origin->pid);
}

static OriginMemory *put_origin(BlockWriter *writer, const Origin *origin) {
    uint64_t *hash = table_add(&writer->source_things, (uintptr_t)origin);
    bool is_new;

    if (!*hash) {
        *hash = XXH3_64bits_withSeed(origin, offsetof(Origin, labels), hash_labels(origin->labels, writer->seed));
        *hash = origin->program ? hash_module(origin->program, *hash) : *hash;
    }
    OriginEntry *entry = refer(writer, COLUMN_SAMPLE_ORIGINS, &writer->origins, *hash, &is_new);
    if (is_new)
        define_origin(writer, origin);
    return &entry->memory;
}

void block_writer_add(BlockWriter *writer, const Segment *segment, const Sample *sample) {
    OriginMemory *memory = put_origin(writer, segment->origins[sample->origin]);
    CountBits count = {sample->count};
    OriginMemory codes = {weight_encode(sample->weight), count.bits >> COUNT_REST_BITS};

    put_stack(writer, segment->nodes, sample);
    put_change(writer, COLUMN_TIMES, sample->time_ns / TIME_STEP_NS, writer->last_step);
    put_change(writer, COLUMN_WEIGHTS, codes.weight_code, memory->weight_code);
    put(writer, COLUMN_WEIGHT_RESTS, sample->weight - weight_decode(codes.weight_code));
    put_change(writer, COLUMN_COUNTS, codes.count_code, memory->count_code);
    put(writer, COLUMN_COUNT_RESTS, count.bits % (1 << COUNT_REST_BITS));
    *memory = codes;
    writer->last_step = sample->time_ns / TIME_STEP_NS;
    writer->summary.first_ns = MIN(writer->summary.first_ns, sample->time_ns);
    writer->summary.last_ns = MAX(writer->summary.last_ns, sample->time_ns);
    writer->summary.n_samples++;
}

GBytes *block_writer_take_piece(BlockWriter *writer, int level) {
    GBytes *piece = piece_pack(writer->origins.n_entries - writer->n_origins_before,
                               writer->summary.n_samples - writer->n_samples_before, writer->columns, level);

    writer->n_origins_before = writer->origins.n_entries;
    writer->n_samples_before = writer->summary.n_samples;
    writer->summary.n_pieces++;
    for (Column column = 0; column < N_COLUMNS; column++)
        g_string_truncate(writer->columns[column], 0);
    return piece;
}

const BlockSummary *block_writer_summary(const BlockWriter *writer) {
    return &writer->summary;
}
