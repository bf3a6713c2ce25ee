#include "tree_view.h"

#include "summary.h"

static json_t *make_rows(const Profile *profile, int value_index, TreeShape shape, double min_percent, double whole) {
    g_autoptr(Tree) tree = tree_new(shape);
    json_t *rows = json_array();

    tree_add(tree, profile, value_index, 0);
    g_autoptr(GPtrArray) nodes = tree_list(tree, (int64_t)((double)tree_weight(tree) * min_percent / 100), false);
    for (guint i = 1; i < nodes->len; i++) {
        const TreeNode *node = nodes->pdata[i];
        json_t *row =
            json_pack("{si ss sI so}", "depth", node->depth - 1, "name", tree_names(tree)->pdata[node->name], "total",
                      (json_int_t)node->total[0], "total_percent", sheet_percent((double)node->total[0], whole));
        if (!shape.is_inverted)
            json_object_update_new(row, json_pack("{sI so}", "self", (json_int_t)node->self[0], "self_percent",
                                                  sheet_percent((double)node->self[0], whole)));
        json_array_append_new(rows, row);
    }
    return rows;
}

json_t *tree_view_report(const Profile *profile, int value_index, TreeShape shape, double min_percent) {
    json_t *report = summary_report(profile, value_index);
    double whole = (double)sheet_number(report, "total");

    if (shape.start && !shape.is_inverted)
        json_object_set_new(report, "callers",
                            make_rows(profile, value_index, (TreeShape){true, shape.start}, min_percent, whole));
    json_object_set_new(report, "is_inverted", json_boolean(shape.is_inverted));
    json_object_set_new(report, "rows", make_rows(profile, value_index, shape, min_percent, whole));
    return report;
}

/* For each row, whether a sibling follows it. */
static bool *find_followed(const json_t *rows) {
    size_t n_rows = json_array_size(rows);
    bool *is_followed = g_new0(bool, n_rows + 1);
    g_autofree size_t *last_at = g_new0(size_t, n_rows + 1); /* by depth, plus one */

    for (size_t i = 0; i < n_rows; i++) {
        size_t depth = sheet_number(json_array_get(rows, i), "depth");
        if (last_at[depth])
            is_followed[last_at[depth] - 1] = true;
        last_at[depth] = i + 1;
        last_at[depth + 1] = 0;
    }
    return is_followed;
}

/* Only a branch indents, or a stack of a hundred frames would leave the screen. */
static char *format_rows(const json_t *rows, const char *unit, const char *title) {
    g_autofree bool *is_followed = find_followed(rows);
    g_autofree size_t *indents = g_new0(size_t, json_array_size(rows) + 1); /* by depth */
    g_autoptr(GString) indent = g_string_new(NULL);
    g_autoptr(json_t) shown = json_array();

    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_copy(json_array_get(rows, i));
        json_int_t depth = sheet_number(row, "depth");
        bool is_branch = is_followed[i] || (i && sheet_number(json_array_get(rows, i - 1), "depth") >= depth);
        g_string_truncate(indent, indents[depth]);
        json_object_set_new(row, "name",
                            json_sprintf("%s%s%s", indent->str, is_branch ? "+- " : "", sheet_string(row, "name")));
        indents[depth + 1] = g_string_append(indent, !is_branch ? "" : is_followed[i] ? "|  " : "   ")->len;
        if (!sheet_number(row, "self"))
            json_object_del(row, "self_percent");
        json_array_append_new(shown, row);
    }
    return sheet_format(
        (Column[]){
            {"total_percent", "TOTAL%"}, {"total", "TOTAL", unit}, {"self_percent", "SELF%"}, {"name", title}, {NULL}},
        shown);
}

char *tree_view_format(const json_t *report) {
    const json_t *callers = json_object_get(report, "callers");
    const char *unit = sheet_string(report, "unit");
    g_autofree char *above = callers ? format_rows(callers, unit, "FUNCTION, THEN ITS CALLERS") : g_strdup("");
    g_autofree char *below =
        format_rows(json_object_get(report, "rows"), unit,
                    json_is_true(json_object_get(report, "is_inverted")) ? "FUNCTION, THEN ITS CALLERS"
                                                                         : "FUNCTION, THEN ITS CALLEES");

    return g_strconcat(above, callers ? "\n" : "", below, NULL);
}
