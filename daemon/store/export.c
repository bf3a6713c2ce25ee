#include "export.h"

#include "clock.h"

enum {
    MAX_PIECES = 1000, /* of one wait */
    SUMS_AHEAD = 4,    /* how early their frames are fetched */
    CACHE_LINE_BYTES = 64,
};

/* Each id is kept plus one, so that 0 can mean that it is not known yet. */
typedef struct {
    uint32_t labels;
    uint64_t weight;
} OriginState;

typedef struct {
    uint32_t node;
    uint32_t labels;
    double count;
    uint64_t weight;
} Sum;

typedef struct {
    const Span *span;
    const Wire__Detail *detail;
    Builder *builder;
    Table ids;        /* by frame, function or module */
    uint32_t *stacks; /* by node */
    uint32_t *path;
    OriginState *origins;
    GArray *lines;
    /* Samples are first added up within their segment, where a stack is a number. Most have one set of labels. */
    GArray *sums;
    uint32_t *first_sums; /* by node */
    Table further_sums;
} Export;

static uint32_t export_function(Export *export, const Function *function) {
    uint32_t *id = table_add(&export->ids, (uintptr_t)function);
    /* Without lines a profile is read by name, and a mangled name is most of the bytes of a function. */
    const char *system_name = export->detail->no_lines ? function->name : function->system_name;

    return *id ? *id : (*id = builder_function(export->builder, function->name, system_name, function->file));
}

static uint32_t export_module(Export *export, const Module *module) {
    uint32_t *id = table_add(&export->ids, (uintptr_t)module);

    if (*id)
        return *id;
    g_autofree char *stamp = *module->build_id || !module->stamp ? NULL : profile_stamp_id(module->stamp);
    return *id = builder_mapping(export->builder, module->path, stamp ? stamp : module->build_id);
}

static uint32_t export_place(Export *export, const Frame *frame, const BuilderLine *lines) {
    const Module *module = frame->module;
    uint32_t compile_id = export->detail->with_compile_ids && !module->has_offsets ? frame->offset >> 32 : 0;

    if (!compile_id)
        return builder_location(export->builder, export_module(export, module),
                                module->has_offsets && !export->detail->no_lines ? (int64_t)frame->offset : -1, lines,
                                frame->n_lines);
    g_autofree char *id = g_strdup_printf(COMPILE_ID "%u", compile_id);
    return builder_location(export->builder, builder_mapping(export->builder, module->path, id),
                            (uint32_t)frame->offset, lines, frame->n_lines);
}

static uint32_t export_frame(Export *export, const Frame *frame) {
    const uint32_t *known = table_find(&export->ids, (uintptr_t)frame);

    if (known)
        return *known;
    BuilderLine *lines = (BuilderLine *)g_array_set_size(export->lines, frame->n_lines)->data;
    bool has_lines = !export->detail->no_lines;
    for (uint32_t i = 0; i < frame->n_lines; i++)
        lines[i] =
            (BuilderLine){export_function(export, frame->lines[i].function), has_lines ? frame->lines[i].number : 0};
    uint32_t id = export_place(export, frame, lines);
    return *(uint32_t *)table_add(&export->ids, (uintptr_t)frame) = id;
}

/* Frames and their names lie all over the heap, and none is in the cache. Fetched together, their waits overlap. */
static void prefetch_names(const Frame *frame) {
    for (uint32_t i = 0; i < frame->n_lines; i++) {
        const char *function = (const char *)frame->lines[i].function;

        __builtin_prefetch(function);
        __builtin_prefetch(function + CACHE_LINE_BYTES);
    }
}

static void prefetch_frames(const Export *export, uint32_t leaf) {
    const Node *nodes = export->span->segment->nodes;

    for (uint32_t node = leaf; node && !export->stacks[node]; node = nodes[node].caller) {
        __builtin_prefetch(nodes[node].frame);
        if (export->detail->no_stacks)
            break;
    }
}

static uint32_t export_stack(Export *export, uint32_t leaf) {
    const Node *nodes = export->span->segment->nodes;
    uint32_t depth = 0, node = leaf;

    for (; node && !export->stacks[node]; node = nodes[node].caller) {
        export->path[depth++] = node;
        prefetch_names(nodes[node].frame);
    }
    for (uint32_t stack = export->stacks[node]; depth--;) {
        node = export->path[depth];
        stack = export->stacks[node] = builder_stack(export->builder, stack, export_frame(export, nodes[node].frame));
    }
    return export->stacks[leaf];
}

static uint32_t add_label(Export *export, uint32_t others, const char *key, const char *text, int64_t number) {
    const Wire__Detail *detail = export->detail;
    bool is_wanted = !detail->only_labels;

    for (size_t i = 0; i < detail->n_labels; i++)
        is_wanted |= g_str_equal(detail->labels[i], key);
    return is_wanted && (text ? *text : number) ? builder_labels(export->builder, others, key, text, number) : others;
}

static uint32_t export_origin(Export *export, const Origin *origin) {
    int64_t started_ms =
        origin->pid ? (int64_t)(origin->start_time_ns + export->span->offset_ns) / (int64_t)NS_PER_MS : 0;
    uint32_t labels = 0;

    for (char **pair = origin->labels ? origin->labels->texts : NULL; pair && *pair; pair += 2)
        if (!g_str_equal(pair[0], LABEL_CGROUP))
            labels = add_label(export, labels, pair[0], pair[1], 0);
    labels = add_label(export, labels, "started_ms", NULL, started_ms);
    labels = add_label(export, labels, "comm", origin->comm, 0);
    labels = add_label(export, labels, "pid", NULL, origin->pid);
    labels = add_label(export, labels, "thread", origin->thread, 0);
    return add_label(export, labels, "tid", NULL, origin->tid);
}

static void export_sum(Export *export, Sum sum) {
    const Node *nodes = export->span->segment->nodes;

    for (; sum.node && frame_is_label(nodes[sum.node].frame); sum.node = nodes[sum.node].caller) {
        const Line *label = nodes[sum.node].frame->lines;

        sum.labels = add_label(export, sum.labels, label->function->file, label->number ? NULL : label->function->name,
                               label->number);
    }
    builder_sample(export->builder, export->detail->no_stacks ? 0 : export_stack(export, sum.node), sum.labels,
                   sum.count, (int64_t)sum.weight);
}

static uint32_t labels_of(Export *export, const Sample *sample) {
    OriginState *origin = &export->origins[sample->origin];
    uint64_t step_ns = export->detail->step_ns;

    if (!origin->labels)
        origin->labels = export_origin(export, export->span->segment->origins[sample->origin]) + 1;
    origin->weight += sample->weight;
    if (!step_ns)
        return origin->labels - 1;
    uint64_t time_ns = sample->time_ns + export->span->offset_ns;
    return builder_labels(export->builder, origin->labels - 1, "time_ms", NULL,
                          (int64_t)((time_ns - time_ns % step_ns) / NS_PER_MS));
}

static void add_sample(Export *export, const Sample *sample) {
    uint32_t labels = labels_of(export, sample);
    uint32_t *number = &export->first_sums[sample->node];

    if (*number && g_array_index(export->sums, Sum, *number - 1).labels != labels)
        number = table_add(&export->further_sums, (uint64_t)sample->node << 32 | labels);
    if (!*number)
        *number = g_array_append_vals(export->sums, &(Sum){sample->node, labels}, 1)->len;
    Sum *sum = &g_array_index(export->sums, Sum, *number - 1);
    sum->count += sample->count;
    sum->weight += sample->weight;
}

/* The part of a wait that is within the window, in one piece for each step of time. */
static void add_wait(Export *export, const Sample *wait) {
    const Span *span = export->span;
    uint64_t since_ns = MAX(wait->time_ns - MIN(wait->weight, wait->time_ns), span->cut_since_ns);
    uint64_t until_ns = MIN(wait->time_ns, span->cut_until_ns);
    uint64_t step_ns = export->detail->step_ns ? MAX(export->detail->step_ns, wait->weight / MAX_PIECES) : 0;

    for (Sample piece = *wait; since_ns < until_ns; since_ns += piece.weight) {
        piece.time_ns = since_ns;
        piece.weight =
            MIN(until_ns - since_ns, step_ns ? step_ns - (since_ns + span->offset_ns) % step_ns : UINT64_MAX);
        piece.count = wait->count * (float)piece.weight / (float)wait->weight;
        add_sample(export, &piece);
    }
}

void export_span(const Span *span, const Wire__Detail *detail, Builder *builder) {
    static const Wire__Detail EVERYTHING = WIRE__DETAIL__INIT;
    g_autofree uint32_t *stacks = g_new0(uint32_t, span->n_nodes);
    g_autofree uint32_t *path = g_new(uint32_t, span->n_nodes);
    g_autofree OriginState *origins = g_new0(OriginState, span->n_origins);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(BuilderLine));
    g_autoptr(GArray) sums = g_array_sized_new(FALSE, FALSE, sizeof(Sum), span->n_samples);
    g_autofree uint32_t *first_sums = g_new0(uint32_t, span->n_nodes);
    Export export = {span,
                     detail ? detail : &EVERYTHING,
                     builder,
                     TABLE_OF(uint32_t),
                     stacks,
                     path,
                     origins,
                     lines,
                     sums,
                     first_sums,
                     TABLE_OF(uint32_t)};

    SPAN_FOREACH (span, sample) {
        if (span->cut_until_ns)
            add_wait(&export, sample);
        else
            add_sample(&export, sample);
    }
    for (guint i = 0; i < sums->len; i++) {
        if (i + SUMS_AHEAD < sums->len)
            prefetch_frames(&export, g_array_index(sums, Sum, i + SUMS_AHEAD).node);
        export_sum(&export, g_array_index(sums, Sum, i));
    }
    for (uint32_t i = 0; i < span->n_origins; i++)
        if (origins[i].weight && span->segment->origins[i]->program)
            builder_vote(builder, export_module(&export, span->segment->origins[i]->program), origins[i].weight);
    table_clear(&export.further_sums, NULL);
    table_clear(&export.ids, NULL);
}
