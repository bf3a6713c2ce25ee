#include "svg.h"

#include "amount.h"
#include "palette.h"
#include "summary.h"
#include "text.h"
#include "tree.h"

/* In pixels. */
#define LETTER_WIDTH 7.3
#define MIN_FRAME_WIDTH 0.4

enum {
    WIDTH = 1200,
    BORDER = 12,
    HEAD_HEIGHT = 60,
    ROW_HEIGHT = 18,
    INDENT = 4,
    MIN_LETTERS = 3,
};

static char *to_xml(const char *text, long max_letters) {
    g_autofree char *harmless = text_harmless(text);
    bool is_cut = g_utf8_strlen(harmless, -1) > max_letters;
    g_autoptr(GString) shown = g_string_new_len(
        harmless, is_cut ? g_utf8_offset_to_pointer(harmless, max_letters - 1) - harmless : (gssize)strlen(harmless));

    /* XML has no way to write these two. */
    g_string_replace(shown, "\xef\xbf\xbe", "?", 0);
    g_string_replace(shown, "\xef\xbf\xbf", "?", 0);
    return g_markup_escape_text(g_string_append(shown, is_cut ? "…" : "")->str, -1);
}

static void append_legend(GString *svg, unsigned kinds) {
    double x = BORDER;

    for (size_t kind = 0; kind < G_N_ELEMENTS(PALETTE); kind++) {
        if (!(kinds & 1U << kind) || (kind == TIER_JVM && kinds & 1U << TIER_STUB))
            continue;
        g_string_append_printf(
            svg,
            "<rect x=\"%.0f\" y=\"35\" width=\"11\" height=\"11\" fill=\"%s\"/><text x=\"%.0f\" y=\"45\">%s</text>\n",
            x, PALETTE[kind].colour, x + 16, PALETTE[kind].name);
        x += (double)strlen(PALETTE[kind].name) * LETTER_WIDTH + 32;
    }
}

static void append_frame(GString *svg, const char *name, const TreeNode *node, double x, double share,
                         const char *unit) {
    g_autofree char *whole = to_xml(name, G_MAXLONG), *amount = amount_format(node->total[0], unit);
    double width = share * (WIDTH - 2 * BORDER);
    long n_letters = (long)((width - INDENT) / LETTER_WIDTH);
    int y = HEAD_HEIGHT + ((int)node->depth - 1) * ROW_HEIGHT;

    g_string_append_printf(
        svg, "<g><title>%s (%s, %.2f%%)</title><rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"%s\"/>",
        whole, amount, 100 * share, x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1, PALETTE[node->kind].colour);
    if (n_letters >= MIN_LETTERS) {
        g_autofree char *label = to_xml(name, n_letters);
        g_string_append_printf(svg, "<text x=\"%.1f\" y=\"%d\">%s</text>", x + INDENT, y + ROW_HEIGHT - 5, label);
    }
    g_string_append(svg, "</g>\n");
}

GBytes *svg_encode(const Profile *profile, int value_index) {
    g_autoptr(Tree) tree = tree_new((TreeShape){0});
    g_autoptr(json_t) summary = summary_report(profile, value_index);
    g_autofree char *plain_title = summary_format(summary), *title = to_xml(plain_title, G_MAXLONG);
    g_autoptr(GString) frames = g_string_new(NULL);
    GString *svg = g_string_new(NULL);
    unsigned kinds = 0, max_depth = 0;

    tree_add(tree, profile, value_index, 0);
    double whole = (double)MAX(tree_weight(tree), 1);
    g_autoptr(GPtrArray) nodes = tree_list(tree, (int64_t)(whole * MIN_FRAME_WIDTH / WIDTH), true);
    g_autofree double *next_x = g_new0(double, nodes->len + 1); /* by depth */
    for (guint i = 1; i < nodes->len; i++) {
        const TreeNode *node = nodes->pdata[i];
        double share = (double)MAX(node->total[0], 0) / whole, x = next_x[node->depth + 1] = next_x[node->depth];
        append_frame(frames, tree_names(tree)->pdata[node->name], node, BORDER + x, share,
                     sheet_string(summary, "unit"));
        next_x[node->depth] += share * (WIDTH - 2 * BORDER);
        kinds |= 1U << node->kind;
        max_depth = MAX(max_depth, node->depth);
    }
    g_string_printf(svg,
                    "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" font-family=\"monospace\" "
                    "font-size=\"12\" "
                    "fill=\"#16191d\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                    "<text x=\"%d\" y=\"23\" font-size=\"14\" font-weight=\"bold\">%s</text>\n",
                    WIDTH, HEAD_HEIGHT + max_depth * ROW_HEIGHT + BORDER, BORDER, title);
    append_legend(svg, kinds);
    return g_string_free_to_bytes(g_string_append(g_string_append(svg, frames->str), "</svg>\n"));
}
