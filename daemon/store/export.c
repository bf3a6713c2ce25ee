#include "export.h"

#include <math.h>

#include "table.h"

enum {
    MAX_LABELS = 5
};

typedef struct {
    size_t n_labels;
    Pprof__Label *labels[MAX_LABELS];
} Labels;

typedef struct {
    uint32_t node;
    uint32_t origin;
    double count;
    uint64_t weight;
} Sum;

/* Samples are first added up within their segment, where a stack is a number. */
typedef struct {
    Builder *builder;
    Segment *segment;
    GArray *sums;
    Table sum_numbers; /* by node and origin */
    GPtrArray *held;   /* segments, since the tables below go by address */
    Table locations;   /* by frame */
    Table ids;         /* by function or module */
    Table origins;
    uint64_t *stack;
} Export;

static uint64_t export_function(Export *export, const Function *function) {
    uint64_t *id = table_add(&export->ids, (uintptr_t)function);

    return *id ? *id : (*id = builder_function(export->builder, function->name, function->system_name, function->file));
}

static uint64_t export_module(Export *export, const Module *module) {
    uint64_t *id = table_add(&export->ids, (uintptr_t)module);

    return *id ? *id : (*id = builder_mapping(export->builder, module->path, module->build_id));
}

static uint64_t export_frame(Export *export, const Frame *frame) {
    uint64_t *id = table_add(&export->locations, (uintptr_t)frame);

    if (*id)
        return *id;
    g_autofree BuilderLine *lines = g_new(BuilderLine, frame->n_lines);
    for (uint32_t i = 0; i < frame->n_lines; i++)
        lines[i] = (BuilderLine){export_function(export, frame->lines[i].function), frame->lines[i].number};
    uint64_t mapping = export_module(export, frame->module);
    int64_t offset = frame->module->has_offsets ? (int64_t)frame->offset : -1;
    return *id = builder_location(export->builder, mapping, offset, lines, frame->n_lines);
}

static void add_label(Export *export, Labels *labels, const char *key, const char *text, int64_t number) {
    if (text ? *text : number)
        labels->labels[labels->n_labels++] = builder_label(export->builder, key, text, number);
}

static const Labels *export_origin(Export *export, const Origin *origin) {
    Labels *labels = table_add(&export->origins, (uintptr_t)origin);

    if (!labels->n_labels) {
        add_label(export, labels, "pid", NULL, origin->pid);
        add_label(export, labels, "tid", NULL, origin->tid);
        add_label(export, labels, "comm", origin->comm, 0);
        add_label(export, labels, "thread", origin->thread, 0);
    }
    return labels;
}

static void flush_segment(Export *export) {
    for (guint i = 0; i < export->sums->len; i++) {
        const Sum *sum = &g_array_index(export->sums, Sum, i);
        Labels labels = *export_origin(export, export->segment->origins[sum->origin]);
        const Node *nodes = export->segment->nodes;
        size_t depth = 0;

        uint32_t node = sum->node;
        if (node && g_str_equal(nodes[node].frame->module->path, CLASS_MODULE)) {
            add_label(export, &labels, "class", nodes[node].frame->lines[0].function->name, 0);
            node = nodes[node].caller;
        }
        for (; node; node = nodes[node].caller)
            export->stack[depth++] = export_frame(export, nodes[node].frame);
        builder_sample(export->builder, export->stack, depth, labels.labels, labels.n_labels, llround(sum->count),
                       (int64_t)sum->weight);
    }
    g_array_set_size(export->sums, 0);
    table_clear(&export->sum_numbers, NULL);
}

static void add_sample(void *context, const Segment *segment, const Sample *sample) {
    Export *export = context;

    if (segment != export->segment) {
        flush_segment(export);
        export->segment = segment_ref((Segment *)segment);
        g_ptr_array_add(export->held, export->segment);
    }
    guint *number = table_add(&export->sum_numbers, (uint64_t)sample->node << 32 | sample->origin);
    if (!*number) {
        g_array_append_vals(export->sums, &(Sum){.node = sample->node, .origin = sample->origin}, 1);
        *number = export->sums->len;
    }
    Sum *sum = &g_array_index(export->sums, Sum, *number - 1);
    sum->count += sample->count;
    sum->weight += sample->weight;
}

/* Finds the program that weighs most, which readers expect as the first mapping. */
typedef struct {
    Table weights;
    uint64_t best_weight;
    Module *best;
} Election;

static void vote(void *context, const Segment *segment, const Sample *sample) {
    Election *election = context;
    Module *program = segment->origins[sample->origin]->program;
    uint64_t *weight = table_add(&election->weights, (uintptr_t)program);

    *weight += sample->weight;
    if (!program || *weight <= election->best_weight)
        return;
    election->best_weight = *weight;
    if (election->best != program) {
        module_unref(election->best);
        election->best = module_ref(program);
    }
}

void export_samples(Store *store, const Query *query, Builder *builder) {
    Election election = {.weights = TABLE_OF(uint64_t)};
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(Sum));
    g_autofree uint64_t *stack = g_new(uint64_t, MAX_STACK_FRAMES + 1);
    g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)segment_unref);
    Export export = {builder,          NULL, sums, TABLE_OF(guint), held, TABLE_OF(uint64_t), TABLE_OF(uint64_t),
                     TABLE_OF(Labels), stack};

    store_visit(store, query, vote, &election);
    if (election.best)
        builder_mapping(builder, election.best->path, election.best->build_id);
    module_unref(election.best);
    table_clear(&election.weights, NULL);

    store_visit(store, query, add_sample, &export);
    flush_segment(&export);
    table_clear(&export.locations, NULL);
    table_clear(&export.ids, NULL);
    table_clear(&export.origins, NULL);
}
