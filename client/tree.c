#include "tree.h"

#include "sieve.h"
#include "sorted.h"
#include "table.h"

struct Tree {
    TreeShape shape;
    GArray *nodes;
    Table children; /* by parent and name, but for the first of each, since most have only one */
    GPtrArray *names;
    GHashTable *numbers; /* of names, plus one */
};

Tree *tree_new(TreeShape shape) {
    Tree tree = {shape, g_array_set_size(g_array_new(FALSE, TRUE, sizeof(TreeNode)), 1), TABLE_OF(uint32_t),
                 g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal)};

    return g_memdup2(&tree, sizeof tree);
}

void tree_free(Tree *tree) {
    if (!tree)
        return;
    g_array_unref(tree->nodes);
    table_clear(&tree->children, NULL);
    g_hash_table_unref(tree->numbers);
    g_ptr_array_unref(tree->names);
    g_free(tree);
}

const GPtrArray *tree_names(const Tree *tree) {
    return tree->names;
}

static TreeNode *node_at(const Tree *tree, uint32_t index) {
    return &g_array_index(tree->nodes, TreeNode, index);
}

int64_t tree_weight(const Tree *tree) {
    return node_at(tree, 0)->total[0];
}

static uint32_t number_name(Tree *tree, const char *name) {
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(tree->numbers, name));

    if (!number) {
        g_ptr_array_add(tree->names, g_strdup(name));
        number = tree->names->len;
        g_hash_table_insert(tree->numbers, tree->names->pdata[number - 1], GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static uint32_t find_child(Tree *tree, uint32_t parent, uint32_t name) {
    uint32_t *index = &node_at(tree, parent)->first_child;

    if (*index && node_at(tree, *index)->name != name)
        index = table_add(&tree->children, (uint64_t)parent << 32 | name);
    if (*index)
        return *index;
    *index = tree->nodes->len;
    return g_array_append_vals(tree->nodes, &(TreeNode){name, parent, node_at(tree, parent)->depth + 1}, 1)->len - 1;
}

static void vote(TreeNode *node, uint8_t kind, int64_t weight) {
    node->lead += node->kind == kind ? weight : -weight;
    if (node->lead < 0) {
        node->lead = -node->lead;
        node->kind = kind;
    }
}

typedef struct {
    uint32_t name; /* the tree's number for it */
    bool is_start;
} Known;

void tree_add(Tree *tree, const Profile *profile, int value_index, int side) {
    g_autoptr(FrameNames) names = frame_names_new(profile, false);
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t)), kinds = g_array_new(FALSE, FALSE, 1);
    g_autofree Known *known = g_new0(Known, names->names->len + 1);
    int step = tree->shape.is_inverted ? 1 : -1;

    for (guint i = 0; i < names->names->len; i++) {
        const char *name = g_array_index(names->names, FrameName, i).name;
        known[i] = (Known){number_name(tree, name), sieve_matches(tree->shape.start, name)};
    }
    for (size_t i = 0; i < profile->message->n_samples; i++) {
        int64_t weight = profile->message->samples[i]->values[value_index];
        frame_names_stack(names, profile->message->samples[i], stack);
        frame_names_kinds(names, profile->message->samples[i], kinds);
        const uint32_t *frames = (const uint32_t *)stack->data;
        int depth = tree->shape.is_inverted && !tree->shape.start ? 0 : (int)stack->len - 1;
        while (tree->shape.start && depth >= 0 && !known[frames[depth]].is_start)
            depth--;
        uint32_t index = 0;
        for (; depth >= 0 && depth < (int)stack->len; depth += step) {
            TreeNode *node = node_at(tree, index = find_child(tree, index, known[frames[depth]].name));
            node->self[side] += depth ? 0 : weight;
            node->total[side] += weight;
            vote(node, kinds->data[depth], weight);
        }
        node_at(tree, 0)->total[side] += index ? weight : 0;
    }
}

typedef struct {
    const Tree *tree;
    bool by_name;
} Order;

/* By parent, and then in the reverse of the order that is wanted. */
static int compare_nodes(const void *a, const void *b, void *context) {
    const TreeNode *first = *(TreeNode *const *)a, *second = *(TreeNode *const *)b;
    const Order *order = context;

    if (first->parent != second->parent)
        return SORTED_COMPARE(first->parent, second->parent);
    if (!order->by_name && first->total[0] != second->total[0])
        return SORTED_COMPARE(first->total[0], second->total[0]);
    return strcmp(order->tree->names->pdata[second->name], order->tree->names->pdata[first->name]);
}

GPtrArray *tree_list(const Tree *tree, int64_t min_weight, bool by_name) {
    g_autoptr(GPtrArray) shown = g_ptr_array_new(), pending = g_ptr_array_new();
    g_autofree uint32_t *firsts = g_new0(uint32_t, tree->nodes->len); /* where each one's children are among those */
    GPtrArray *list = g_ptr_array_new();

    for (guint i = 1; i < tree->nodes->len; i++)
        if (MAX(ABS(node_at(tree, i)->total[0]), ABS(node_at(tree, i)->total[1])) >= MAX(min_weight, 1))
            g_ptr_array_add(shown, node_at(tree, i));
    g_ptr_array_sort_with_data(shown, compare_nodes, &(Order){tree, by_name});
    for (guint i = shown->len; i--;)
        firsts[((TreeNode *)shown->pdata[i])->parent] = i;
    for (g_ptr_array_add(pending, node_at(tree, 0)); pending->len;) {
        TreeNode *node = g_ptr_array_steal_index_fast(pending, pending->len - 1);
        uint32_t index = node - node_at(tree, 0);
        g_ptr_array_add(list, node);
        for (guint i = firsts[index]; i < shown->len && ((TreeNode *)shown->pdata[i])->parent == index; i++)
            g_ptr_array_add(pending, shown->pdata[i]);
    }
    return list;
}
