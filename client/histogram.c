#include "histogram.h"

#include "amount.h"
#include "input.h"
#include "java_name.h"
#include "message.h"
#include "output.h"
#include "sorted.h"

enum {
    MAX_BASELINE_BYTES = 64 << 20 /* about half a million classes */
};

static const Column COLUMNS[] = {
    {"bytes_change", "+BYTES", "bytes"},
    {"instances_change", "+INSTANCES"},
    {"bytes", "BYTES", "bytes"},
    {"instances", "INSTANCES"},
    {"class", "CLASS"},
    {NULL},
};

static void add_to(json_t *object, const char *key, json_int_t amount) {
    json_object_set_new(object, key, json_integer(sheet_number(object, key) + amount));
}

/* Classes of the same name from several loaders share a row. */
static json_t *row_of(json_t *by_class, const char *name) {
    if (!json_object_get(by_class, name))
        json_object_set_new(by_class, name, json_pack("{ss si si}", "class", name, "instances", 0, "bytes", 0));
    return json_object_get(by_class, name);
}

static int compare_rows(const void *a, const void *b, void *key) {
    return SORTED_COMPARE(sheet_number(*(json_t *const *)b, key), sheet_number(*(json_t *const *)a, key));
}

static void set_rows(json_t *histogram, json_t *by_class, const char *sort_key) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    json_t *rows = json_array();

    for (void *next = json_object_iter(by_class); next; next = json_object_iter_next(by_class, next))
        g_ptr_array_add(sorted, json_object_iter_value(next));
    g_ptr_array_sort_with_data(sorted, compare_rows, (void *)sort_key);
    for (guint i = 0; i < sorted->len; i++)
        json_array_append(rows, sorted->pdata[i]);
    json_object_set_new(histogram, "rows", rows);
}

int histogram_take(const Attachment *attachment, json_t **ret) {
    g_autoptr(GRegex) shape = g_regex_new("^ *\\d+: +(\\d+) +(\\d+) +(\\S+)", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(json_t) histogram = json_pack("{si si}", "instances", 0, "bytes", 0);
    g_autoptr(json_t) by_class = json_object();
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *output = NULL;

    int r = attach_run(attachment, "inspectheap", "-live", "", NULL, &output);
    if (r < 0)
        return r;
    for (g_regex_match(shape, output, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_auto(GStrv) fields = g_match_info_fetch_all(match);
        g_autofree char *decoded = java_name_decode(cursor_make(fields[3], strlen(fields[3])));
        g_autofree char *name = java_name_of_class(decoded ? decoded : "(unknown)");

        for (int i = 0; i < 2; i++) {
            add_to(row_of(by_class, name), i ? "bytes" : "instances", strtoll(fields[1 + i], NULL, 10));
            add_to(histogram, i ? "bytes" : "instances", strtoll(fields[1 + i], NULL, 10));
        }
    }
    if (!json_object_size(by_class))
        return message_fail(-ENODATA, "process %d gave no histogram: %.500s", attachment->pid, g_strchomp(output));
    set_rows(histogram, by_class, "bytes");
    *ret = g_steal_pointer(&histogram);
    return 0;
}

int histogram_load(const char *path, json_t **ret) {
    g_autoptr(GString) text = NULL;

    int r = input_load(path, "the baseline", MAX_BASELINE_BYTES, &text);
    if (r < 0)
        return r;
    g_autoptr(json_t) histogram = json_loads(text->str + strcspn(text->str, "{"), 0, NULL);
    const json_t *rows = json_object_get(histogram, "rows");
    bool is_valid = json_is_array(rows);
    for (size_t i = 0; i < json_array_size(rows); i++)
        is_valid &= json_unpack(json_array_get(rows, i), "{ss sI sI}", "class", &(const char *){NULL}, "instances",
                                &(json_int_t){0}, "bytes", &(json_int_t){0}) == 0;
    if (!is_valid)
        return message_fail(-EBADMSG, "%s is no histogram (--baseline takes what --save wrote)", path);
    *ret = g_steal_pointer(&histogram);
    return 0;
}

int histogram_save(const json_t *histogram, const char *path) {
    char *text = json_dumps(histogram, JSON_INDENT(1));
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));

    return output_write(path, bytes);
}

static void add_changes(json_t *by_class, json_t *totals, const json_t *histogram, bool is_baseline) {
    const json_t *rows = json_object_get(histogram, "rows");
    static const char *const KEYS[][2] = {{"instances", "instances_change"}, {"bytes", "bytes_change"}};

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *from = json_array_get(rows, i);
        json_t *row = row_of(by_class, json_string_value(json_object_get(from, "class")));

        for (size_t k = 0; k < G_N_ELEMENTS(KEYS); k++) {
            json_int_t amount = sheet_number(from, KEYS[k][0]);

            add_to(row, KEYS[k][0], is_baseline ? 0 : amount);
            add_to(row, KEYS[k][1], is_baseline ? -amount : amount);
            add_to(totals, KEYS[k][1], is_baseline ? -amount : amount);
        }
    }
}

void histogram_compare(json_t *histogram, const json_t *baseline) {
    g_autoptr(json_t) by_class = json_object();

    add_changes(by_class, histogram, histogram, false);
    add_changes(by_class, histogram, baseline, true);
    set_rows(histogram, by_class, "bytes_change");
}

void histogram_print(const json_t *histogram, unsigned limit) {
    g_autofree char *bytes = amount_format(sheet_number(histogram, "bytes"), "bytes");
    g_autofree char *change = amount_format(sheet_number(histogram, "bytes_change"), "bytes");
    const json_t *all = json_object_get(histogram, "rows");
    g_autoptr(json_t) rows = json_array();

    printf("%s in %lld live objects of %zu classes", bytes, sheet_number(histogram, "instances"), json_array_size(all));
    if (json_object_get(histogram, "bytes_change"))
        printf("; a change of %s since the baseline", change);
    puts("\n");
    for (size_t i = 0; i < json_array_size(all) && (!limit || i < limit); i++)
        json_array_append(rows, json_array_get(all, i));
    sheet_print(COLUMNS, rows);
}
