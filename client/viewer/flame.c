#include "flame.h"

#include "leb128.h"
#include "sorted.h"
#include "table.h"
#include "tree.h"

enum {
    MAX_NODES = 3000000, /* beyond which the lightest are left out */
    MAX_NEIGHBOURS = 12,
};

json_t *flame_report(const Profile *profile, const Profile *base, bool is_inverted) {
    g_autoptr(Tree) tree = tree_new((TreeShape){is_inverted});
    g_autoptr(GString) bytes = g_string_new(NULL);
    json_t *names = json_array();
    int64_t last_weight = 0;

    tree_add(tree, profile, profile_default_type(profile), 0);
    if (base)
        tree_add(tree, base, profile_default_type(base), 1);
    g_autoptr(GPtrArray) nodes = tree_list(tree, 0, true);
    guint n_frames = nodes->len;
    for (int64_t min_weight = MAX(tree_weight(tree) / MAX_NODES, 1); nodes->len > MAX_NODES; min_weight *= 2) {
        g_ptr_array_unref(nodes);
        nodes = tree_list(tree, min_weight, true);
    }
    for (guint i = 0; i < nodes->len; i++) {
        const TreeNode *node = nodes->pdata[i];
        int64_t weight = CLAMP(node->total[0], 0, INT64_MAX - 1) + 1;
        int64_t numbers[] = {node->depth, node->name, node->kind, weight == last_weight ? 0 : weight, node->total[1]};
        last_weight = weight;
        for (size_t n = 0; n < G_N_ELEMENTS(numbers) - !base; n++)
            leb128_append(bytes, MAX(numbers[n], 0));
    }
    for (guint i = 0; i < tree_names(tree)->len; i++)
        json_array_append_new(names, json_string_nocheck(tree_names(tree)->pdata[i]));
    g_autofree char *base64 = g_base64_encode((const guchar *)bytes->str, bytes->len);
    return json_pack("{so so si si sb}", "names", names, "nodes", json_string_nocheck(base64), "count", nodes->len,
                     "whole_count", n_frames, "has_base", base != NULL);
}

typedef struct {
    uint32_t function;
    uint32_t is_callee;
    uint32_t neighbour;
    int64_t weight;
} Edge;

typedef struct {
    GArray *all;
    Table numbers; /* plus one */
} Edges;

static void add_edge(Edges *edges, Edge edge) {
    uint32_t *number =
        table_add(&edges->numbers, ((uint64_t)edge.function << 32 | edge.neighbour) << 1 | edge.is_callee);

    if (*number)
        g_array_index(edges->all, Edge, *number - 1).weight += edge.weight;
    else
        *number = g_array_append_val(edges->all, edge)->len;
}

static GArray *find_edges(const Profile *profile, const FrameNames *names, json_t *const *rows) {
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autofree size_t *last_seen = g_new0(size_t, names->names->len + 1);
    Edges edges = {g_array_new(FALSE, FALSE, sizeof(Edge)), TABLE_OF(uint32_t)};
    int value_index = profile_default_type(profile);

    for (size_t i = 0; i < profile->message->n_samples; i++) {
        int64_t weight = profile->message->samples[i]->values[value_index];
        frame_names_stack(names, profile->message->samples[i], stack);
        const uint32_t *frames = (const uint32_t *)stack->data;
        for (guint depth = stack->len; depth--;) {
            if (!rows[frames[depth]] || last_seen[frames[depth]] > i)
                continue;
            last_seen[frames[depth]] = i + 1;
            if (depth + 1 < stack->len)
                add_edge(&edges, (Edge){frames[depth], false, frames[depth + 1], weight});
            if (depth)
                add_edge(&edges, (Edge){frames[depth], true, frames[depth - 1], weight});
        }
    }
    table_clear(&edges.numbers, NULL);
    return edges.all;
}

static int compare_edges(const void *a, const void *b) {
    return SORTED_COMPARE(((const Edge *)b)->weight, ((const Edge *)a)->weight);
}

void flame_add_neighbours(json_t *rows, const Profile *profile) {
    g_autoptr(FrameNames) names = frame_names_new(profile, false);
    const FrameName *all = (const FrameName *)names->names->data;
    g_autofree json_t **by_number = g_new(json_t *, names->names->len + 1);
    g_autoptr(json_t) by_name = json_object();

    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_update_new(json_array_get(rows, i), json_pack("{s[] s[]}", "callers", "callees"));
        json_object_set(by_name, sheet_string(json_array_get(rows, i), "name"), json_array_get(rows, i));
    }
    for (guint i = 0; i < names->names->len; i++)
        by_number[i] = json_object_get(by_name, all[i].name);
    g_autoptr(GArray) edges = find_edges(profile, names, by_number);
    g_array_sort(edges, compare_edges);
    for (const Edge *edge = (Edge *)edges->data; edge < (Edge *)edges->data + edges->len; edge++) {
        json_t *row = by_number[edge->function], *list = json_object_get(row, edge->is_callee ? "callees" : "callers");
        const char *further = edge->is_callee ? "further_callees" : "further_callers";

        if (json_array_size(list) < MAX_NEIGHBOURS)
            json_array_append_new(list, json_pack("[s I]", all[edge->neighbour].name, (json_int_t)edge->weight));
        else
            json_object_set_new(row, further, json_integer(sheet_number(row, further) + 1));
    }
}
