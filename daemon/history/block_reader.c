#include "block_reader.h"

#include <errno.h>
#include <math.h>

#include "table.h"

typedef struct {
    uint32_t node;
    bool is_complete;
    bool is_named;
} Leaf;

/*
 * Ids start at 1, so up to `edges` each list has an entry 0 that stands for nothing.
 *
 * A column that is left out reads as zeros without end, so a few bytes could define millions of blank origins or
 * functions. The writer defines equal things only once, so a second one is damage.
 */
typedef struct {
    Piece *piece;
    GPtrArray *modules, *programs, *functions, *frames, *label_sets;
    GArray *function_memories, *n_edges, *nodes, *node_frames, *leaves;
    Table edges; /* by caller and rank */
    GPtrArray *origins;
    GArray *origin_memories, *samples;
    uint32_t n_used_origins;
    uint32_t n_blank_functions;
    uint64_t last_step;
    struct record last_origin;
} Reader;

static GArray *array_of_one(size_t element_bytes) {
    return g_array_set_size(g_array_new(FALSE, TRUE, element_bytes), 1);
}

static GPtrArray *list_of_one(void *first, void *free_function) {
    GPtrArray *list = g_ptr_array_new_with_free_func(free_function);

    g_ptr_array_add(list, first);
    return list;
}

static Reader reader_make(void) {
    Module *module = module_new("", NULL, false);
    Function *function = function_new("", NULL, NULL, false);

    return (Reader){
        .modules = list_of_one(module, module_unref),
        .programs = list_of_one(NULL, module_unref),
        .functions = list_of_one(function, function_unref),
        .frames = list_of_one(frame_new(module, 0, &(Line){function}, 1), frame_unref),
        .label_sets = list_of_one(NULL, labels_unref),
        .function_memories = array_of_one(sizeof(FunctionMemory)),
        .n_edges = array_of_one(sizeof(uint32_t)),
        .nodes = array_of_one(sizeof(Node)),
        .node_frames = array_of_one(sizeof(uint32_t)),
        .leaves = array_of_one(sizeof(Leaf)),
        .edges = TABLE_OF(uint32_t),
        .origins = g_ptr_array_new_with_free_func((GDestroyNotify)origin_unref),
        .origin_memories = g_array_new(FALSE, TRUE, sizeof(OriginMemory)),
        .samples = g_array_new(FALSE, FALSE, sizeof(Sample)),
    };
}

static void reader_clear(Reader *reader) {
    GPtrArray *lists[] = {reader->modules, reader->programs,   reader->functions,
                          reader->frames,  reader->label_sets, reader->origins};
    GArray *arrays[] = {reader->function_memories, reader->n_edges, reader->nodes, reader->node_frames, reader->leaves,
                        reader->origin_memories,   reader->samples};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    table_clear(&reader->edges, NULL);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

/* A number that must be below a limit. */
static inline uint32_t take_below(Reader *reader, Column column, uint64_t limit) {
    uint64_t number = piece_number(reader->piece, column);

    if (G_LIKELY(number < limit))
        return number;
    reader->piece->is_damaged = true;
    return 0;
}

static inline uint64_t take_change(Reader *reader, Column column, uint64_t before) {
    return before + zigzag_decode(piece_number(reader->piece, column));
}

static Module *take_module(Reader *reader, GPtrArray *list, Column references, Column definitions) {
    uint32_t id = take_below(reader, references, list->len);

    if (id)
        return list->pdata[id];
    const char *path = piece_text(reader->piece, definitions);
    const char *build_id = piece_text(reader->piece, definitions);
    Module *module = module_new(path, build_id, take_below(reader, definitions, 2));
    module->stamp = piece_number(reader->piece, definitions);
    g_ptr_array_add(list, module);
    return module;
}

static uint32_t take_function(Reader *reader) {
    uint32_t id = take_below(reader, COLUMN_LINE_FUNCTIONS, reader->functions->len);

    if (id)
        return id;
    uint64_t flags = piece_number(reader->piece, COLUMN_FILES);
    const char *file = piece_text(reader->piece, COLUMN_FILES);
    const char *name = piece_text(reader->piece, COLUMN_NAMES);
    const char *tail = piece_text(reader->piece, COLUMN_NAME_TAILS);
    g_autofree char *joined = flags & FUNCTION_EXTENDS_NAME && *tail ? g_strconcat(name, tail, NULL) : NULL;
    g_ptr_array_add(reader->functions, function_new(name, joined ? joined : tail, file, flags & FUNCTION_IS_NAMED));
    g_array_set_size(reader->function_memories, reader->functions->len);
    reader->piece->is_damaged |= reader->functions->len > MAX_BLOCK_ENTRIES ||
                                 (!flags && !*file && !*name && !*tail && reader->n_blank_functions++);
    return reader->functions->len - 1;
}

static uint32_t define_frame(Reader *reader) {
    uint32_t n_lines = take_below(reader, COLUMN_FRAME_SHAPES, MAX_FRAME_LINES) + 1;
    Module *module = take_module(reader, reader->modules, COLUMN_FRAME_MODULES, COLUMN_MODULES);
    Line lines[MAX_FRAME_LINES];
    uint64_t offset = 0;

    for (uint32_t i = n_lines; i-- > 0;) {
        uint32_t id = take_function(reader);
        FunctionMemory *memory = &g_array_index(reader->function_memories, FunctionMemory, id);

        memory->line = take_change(reader, COLUMN_LINE_NUMBERS, memory->line);
        lines[i] = (Line){reader->functions->pdata[id], memory->line};
        if (i == n_lines - 1)
            offset = memory->offset = take_change(reader, COLUMN_FRAME_OFFSETS, memory->offset);
    }
    g_ptr_array_add(reader->frames, frame_new(module, offset, lines, n_lines));
    g_array_set_size(reader->n_edges, reader->frames->len);
    return reader->frames->len - 1;
}

static uint32_t take_edge(Reader *reader, uint32_t caller_frame) {
    uint32_t rank = take_below(reader, COLUMN_EDGES, g_array_index(reader->n_edges, uint32_t, caller_frame) + 1);

    if (rank)
        return *(uint32_t *)table_find(&reader->edges, (uint64_t)caller_frame << 32 | rank);
    uint32_t id = take_below(reader, COLUMN_EDGE_FRAMES, reader->frames->len);
    id = id ? id : define_frame(reader);
    rank = ++g_array_index(reader->n_edges, uint32_t, caller_frame);
    return *(uint32_t *)table_add(&reader->edges, (uint64_t)caller_frame << 32 | rank) = id;
}

static uint32_t define_leaf(Reader *reader) {
    uint32_t node = take_below(reader, COLUMN_CALLERS, reader->nodes->len);
    uint32_t chain = take_below(reader, COLUMN_CHAIN_LENGTHS, 2ULL * (MAX_STACK_FRAMES + 2));
    uint32_t frame = g_array_index(reader->node_frames, uint32_t, node);
    uint32_t next = reader->nodes->len;

    g_array_set_size(reader->nodes, next + chain / 2);
    g_array_set_size(reader->node_frames, next + chain / 2);
    for (; next < reader->nodes->len && !reader->piece->is_damaged; node = next++) {
        frame = g_array_index(reader->node_frames, uint32_t, next) = take_edge(reader, frame);
        g_array_index(reader->nodes, Node, next) = (Node){reader->frames->pdata[frame], node};
    }
    reader->piece->is_damaged |= next > MAX_BLOCK_ENTRIES;
    Leaf leaf = {node, chain % 2 == 0, ((Frame *)reader->frames->pdata[frame])->lines[0].function->is_named};
    return g_array_append_val(reader->leaves, leaf)->len - 1;
}

static Labels *take_labels(Reader *reader) {
    uint32_t id = take_below(reader, COLUMN_ORIGINS, reader->label_sets->len);
    const char *texts[2 * MAX_ORIGIN_LABELS];

    if (!id) {
        uint32_t n_pairs = take_below(reader, COLUMN_ORIGINS, MAX_ORIGIN_LABELS + 1);

        for (uint32_t i = 0; i < 2 * n_pairs; i++)
            texts[i] = piece_text(reader->piece, COLUMN_ORIGINS);
        id = reader->label_sets->len;
        g_ptr_array_add(reader->label_sets, labels_new(texts, n_pairs));
    }
    return reader->label_sets->pdata[id];
}

static Origin *define_origin(Reader *reader) {
    struct record *head = &reader->last_origin;

    head->pid = take_change(reader, COLUMN_ORIGINS, head->pid);
    head->tid = take_change(reader, COLUMN_ORIGINS, head->pid);
    head->start_time_ns = take_change(reader, COLUMN_ORIGINS, head->start_time_ns);
    head->owner.uid = piece_number(reader->piece, COLUMN_ORIGINS) - 1;
    head->owner.gid = piece_number(reader->piece, COLUMN_ORIGINS) - 1;
    strncpy(head->comm, piece_text(reader->piece, COLUMN_ORIGINS), COMM_BYTES - 1);
    strncpy(head->thread, piece_text(reader->piece, COLUMN_ORIGINS), COMM_BYTES - 1);
    Labels *labels = take_labels(reader);
    Module *program = take_below(reader, COLUMN_ORIGINS, 2)
                          ? take_module(reader, reader->programs, COLUMN_ORIGINS, COLUMN_ORIGINS)
                          : NULL;
    g_ptr_array_add(reader->origins, origin_new(head, labels, program));
    return reader->origins->pdata[reader->origins->len - 1];
}

static inline void take_sample(Reader *reader, Sample *sample) {
    uint32_t origin = take_below(reader, COLUMN_SAMPLE_ORIGINS, reader->n_used_origins + 1);
    uint32_t stack = take_below(reader, COLUMN_STACKS, reader->leaves->len);

    origin = origin ? origin - 1 : reader->n_used_origins++;
    stack = stack ? stack : define_leaf(reader);
    if (origin >= reader->origins->len) {
        reader->piece->is_damaged = true;
        return;
    }
    OriginMemory *memory = &g_array_index(reader->origin_memories, OriginMemory, origin);
    Leaf leaf = g_array_index(reader->leaves, Leaf, stack);
    reader->last_step = take_change(reader, COLUMN_TIMES, reader->last_step);
    memory->weight_code = take_change(reader, COLUMN_WEIGHTS, memory->weight_code);
    memory->count_code = take_change(reader, COLUMN_COUNTS, memory->count_code);
    CountBits count = {.bits = memory->count_code << COUNT_REST_BITS | piece_number(reader->piece, COLUMN_COUNT_RESTS)};
    reader->piece->is_damaged |= !isfinite(count.number);
    *sample = (Sample){reader->last_step * TIME_STEP_NS,
                       weight_decode(memory->weight_code) + piece_number(reader->piece, COLUMN_WEIGHT_RESTS),
                       count.number,
                       leaf.node,
                       origin,
                       leaf.is_complete,
                       leaf.is_named};
}

static int read_piece(Reader *reader, GBytes *bytes, const Selector *selector, ZSTD_DCtx *decompressor) {
    g_auto(Piece) piece = piece_open(cursor_make(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)));
    guint n_before = reader->samples->len;
    bool is_wanted = !selector;

    reader->piece = &piece;
    piece.is_damaged |= n_before + piece.n_samples > MAX_BLOCK_ENTRIES;
    piece_unpack(&piece, COLUMN_NAMES, decompressor);
    piece.is_damaged |= piece.n_origins > 1 && !piece.columns[COLUMN_ORIGINS].size;
    for (uint32_t i = 0; i < piece.n_origins && !piece.is_damaged; i++) {
        const Origin *origin = define_origin(reader);

        is_wanted = is_wanted || selector_matches(selector, origin);
    }
    if (is_wanted || piece.is_damaged) {
        g_array_set_size(reader->origin_memories, reader->origins->len);
        piece_unpack(&piece, N_COLUMNS, decompressor);
        g_array_set_size(reader->samples, piece.is_damaged ? 0 : n_before + piece.n_samples);
        for (guint i = n_before; i < reader->samples->len && !piece.is_damaged; i++)
            take_sample(reader, &g_array_index(reader->samples, Sample, i));
    }
    reader->piece = NULL;
    return !is_wanted && !piece.is_damaged ? -ENOENT : piece_is_done(&piece) ? 0 : -EBADMSG;
}

int block_read(const GPtrArray *pieces, const Selector *selector, ZSTD_DCtx *decompressor, Segment **ret) {
    g_auto(Reader) reader = reader_make();

    for (guint i = 0; i < pieces->len; i++) {
        int r = read_piece(&reader, pieces->pdata[i], pieces->len == 1 ? selector : NULL, decompressor);

        if (r < 0)
            return r;
    }
    Segment parts = {.n_samples = reader.samples->len,
                     .n_nodes = reader.nodes->len,
                     .n_origins = reader.origins->len,
                     .frames = g_ptr_array_ref(reader.frames)};
    parts.samples = g_array_steal(reader.samples, NULL);
    parts.nodes = g_array_steal(reader.nodes, NULL);
    parts.origins = (Origin **)g_ptr_array_steal(reader.origins, NULL);
    *ret = segment_adopt(parts);
    return 0;
}
