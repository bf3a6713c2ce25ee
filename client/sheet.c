#include "sheet.h"

#include <libsmartcols.h>
#include <locale.h>
#include <math.h>

#include "amount.h"
#include "message.h"
#include "text.h"

json_t *sheet_text(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    return json_string_nocheck(valid);
}

json_t *sheet_percent(double part, double whole) {
    return json_real(whole ? round(part / whole * 1e5) / 1e3 : 0);
}

json_t *sheet_member(json_t *object, const char *key) {
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

json_t *sheet_sort_members(json_t *object, GCompareFunc compare) {
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    json_t *sorted = json_array(), *member;
    const char *key;

    json_object_foreach (object, key, member)
        g_ptr_array_add(members, member);
    g_ptr_array_sort(members, compare);
    for (guint i = 0; i < members->len; i++)
        json_array_append(sorted, members->pdata[i]);
    return sorted;
}

char *sheet_format_shares(const json_t *row) {
    GString *text = g_string_new(NULL);

    for (const char *const *key = (const char *[]){"self_percent", "total_percent", NULL}; *key; key++)
        g_string_append_printf(text, sheet_real(row, *key) ? "%s%6.1f%%" : "%s       ", text->len ? " " : "",
                               sheet_real(row, *key));
    return g_string_free(text, FALSE);
}

static char *format_cell(const Column *column, const json_t *value) {
    if (json_is_integer(value))
        return amount_format(json_integer_value(value), column->unit ? column->unit : "");
    if (json_is_real(value))
        return g_strdup_printf("%.1f%s", json_real_value(value), g_strcmp0(column->unit, MARGIN) ? "%" : "");
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "yes" : "no");
    g_autofree char *text = text_harmless(json_is_string(value) ? json_string_value(value) : "");
    if (!column->max_length || g_utf8_strlen(text, -1) <= column->max_length)
        return g_steal_pointer(&text);
    if (strspn(text, "0123456789abcdef") == strlen(text))
        return g_strndup(text, SHORT_ID_LENGTH);
    *g_utf8_offset_to_pointer(text, column->max_length - 1) = '\0';
    return g_strconcat(text, "~", NULL);
}

static void add_column(struct libscols_table *table, struct libscols_line **lines, const Column *column,
                       const json_t *rows) {
    struct libscols_column *added = NULL;

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *value = json_object_get(json_array_get(rows, i), column->key);
        g_autofree char *text = format_cell(column, value);

        if (*text && !added)
            added = scols_table_new_column(table, column->title, 0,
                                           json_is_number(value) || column->unit ? SCOLS_FL_RIGHT : 0);
        if (added)
            scols_line_set_column_data(lines[i], added, text);
    }
}

char *sheet_format(const Column *columns, const json_t *rows) {
    struct libscols_table *table = scols_new_table();
    g_autofree char *text = NULL;
    GString *result = g_string_new(NULL);

    scols_table_set_column_separator(table, "  ");
    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    scols_table_enable_noencoding(table, true);
    g_autofree struct libscols_line **lines = g_new0(struct libscols_line *, json_array_size(rows));
    for (size_t i = 0; i < json_array_size(rows); i++)
        lines[i] = scols_table_new_line(table, NULL);
    for (const Column *column = columns; column->key; column++)
        add_column(table, lines, column, rows);
    /* The library can loop for ever on text that is invalid in the locale. */
    locale_t usual = uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL));
    scols_print_table_to_string(table, &text);
    locale_t own = uselocale(usual);
    if (own != usual)
        freelocale(own);
    scols_unref_table(table);
    for (char *rest = text, *line; rest && *rest && (line = strsep(&rest, "\n"));)
        g_string_append_c(g_string_append(result, g_strchomp(line)), '\n');
    return g_string_free(result, FALSE);
}

void sheet_print(const Column *columns, const json_t *rows) {
    g_autofree char *text = sheet_format(columns, rows);

    fputs(text, stdout);
}

void sheet_print_json(const json_t *report) {
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
    putchar('\n');
}

json_t *sheet_label(const Profile *profile, const Pprof__Label *label) {
    return label->text ? sheet_text(profile_text(profile, label->text)) : json_integer(label->number);
}

void sheet_print_line(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *line = message_format(format, arguments);
    va_end(arguments);
    puts(line);
}
