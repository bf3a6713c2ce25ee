/* Flame graphs, and each function's neighbours, as the page takes them. */
#pragma once

#include "sheet.h"

/*
 * Has `names`, and `nodes` in base64: for each node, from the root and each before those below it, its depth, name,
 * kind, weight and, with a base, its weight in that, all as LEB128. The weight is 0 if it is that of the node before,
 * and else one more than itself. `base` may be NULL.
 */
json_t *flame_report(const Profile *profile, const Profile *base, bool is_inverted);

/*
 * Gives each row of a table by function its `callers` and `callees`: the heaviest few, each as [name, weight]. They are
 * those of its outermost call, as in `tree --focus`.
 */
void flame_add_neighbours(json_t *rows, const Profile *profile);
