/* Trees of calls as reports. */
#pragma once

#include "sheet.h"
#include "tree.h"

#define DEFAULT_MIN_PERCENT 0.5

/*
 * A summary with "rows", each with its `depth` from 0. If the shape has a start and is not inverted, those are that
 * function's callees, and "callers" has the other way. Branches below a share of the tree are left out.
 */
json_t *tree_view_report(const Profile *profile, int value_index, TreeShape shape, double min_percent);

/* All but the summary. */
char *tree_view_format(const json_t *report);
