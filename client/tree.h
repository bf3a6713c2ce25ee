/* Stacks merged into a tree of calls. It can hold two profiles, side by side. */
#pragma once

#include "frame_names.h"

typedef struct {
    uint32_t name;
    uint32_t parent;
    uint32_t depth; /* the root, which stands for no frame, has 0 */
    uint32_t first_child;
    uint8_t kind; /* that most of its weight has, if one has most */
    int64_t lead; /* of that kind over the others */
    int64_t self[2];
    int64_t total[2];
} TreeNode;

typedef struct {
    bool is_inverted;    /* from the leaves to their callers */
    const GRegex *start; /* if not NULL, it begins at the outermost frame whose name matches */
} TreeShape;

typedef struct Tree Tree;

Tree *tree_new(TreeShape shape);
void tree_free(Tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)

/* `side` is 0, or 1 for a profile to compare with. */
void tree_add(Tree *tree, const Profile *profile, int value_index, int side);

/*
 * Of TreeNode, which it borrows: those that weigh at least so much on either side, each before those below it. Siblings
 * come by name, or else the heaviest first.
 */
GPtrArray *tree_list(const Tree *tree, int64_t min_weight, bool by_name);

const GPtrArray *tree_names(const Tree *tree);

/* Of the first side. */
int64_t tree_weight(const Tree *tree);
