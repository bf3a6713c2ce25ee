#include "annotation.h"

#include <stdio.h>

#include "sorted.h"
#include "source_text.h"
#include "table.h"

enum {
    CONTEXT_LINES = 3,
    TAB_WIDTH = 4,
};

static const Pprof__Function *function_of(const Profile *profile, const Pprof__Line *line) {
    return profile->message->functions[line->function - 1];
}

static GArray *find_hits(const Profile *profile, const char *function) {
    const Pprof__Profile *message = profile->message;
    g_autofree bool *is_own = g_new(bool, message->n_functions + 1); /* by id */
    GArray *hits = g_array_new(FALSE, FALSE, sizeof(Hit));

    for (size_t i = 0; i < message->n_functions; i++)
        is_own[i + 1] = g_str_equal(profile_text(profile, message->functions[i]->name), function);
    for (size_t i = 0; i < message->n_samples; i++) {
        for (uint32_t depth = 0; depth < message->samples[i]->n_locations; depth++) {
            const Pprof__Location *location = message->locations[message->samples[i]->locations[depth] - 1];

            for (uint32_t line = 0; line < location->n_lines; line++)
                if (is_own[location->lines[line]->function])
                    g_array_append_vals(hits, &(Hit){i, depth, line, location}, 1);
        }
    }
    return hits;
}

static int64_t weight_of(const Annotation *annotation, size_t sample_index) {
    return annotation->profile->message->samples[sample_index]->values[annotation->value_index];
}

static bool is_leaf(const Hit *hit) {
    return !hit->depth && !hit->line_index;
}

Annotation annotation_make(const Profile *profile, int value_index, const char *function) {
    Annotation annotation = {profile, value_index, function, find_hits(profile, function)};
    const Hit *hits = (const Hit *)annotation.hits->data;

    for (guint i = 0; i < annotation.hits->len; i++) {
        int64_t weight = weight_of(&annotation, hits[i].sample_index);

        annotation.self += is_leaf(&hits[i]) ? weight : 0;
        annotation.total += !i || hits[i - 1].sample_index != hits[i].sample_index ? weight : 0;
    }
    return annotation;
}

void annotation_clear(Annotation *annotation) {
    g_array_unref(annotation->hits);
}

static void set_number(json_t *row, const char *key, json_int_t number) {
    if (json_integer_set(json_object_get(row, key), number) < 0)
        json_object_set_new(row, key, json_integer(number));
}

void annotation_count(const Annotation *annotation, json_t *row, size_t sample_index, bool is_self) {
    int64_t weight = weight_of(annotation, sample_index);

    /* A sample's leaf is the first of its hits. */
    if (sheet_number(row, "counted_for") > (json_int_t)sample_index)
        return;
    set_number(row, "self", sheet_number(row, "self") + is_self * weight);
    set_number(row, "total", sheet_number(row, "total") + weight);
    set_number(row, "counted_for", (json_int_t)sample_index + 1);
}

void annotation_finish(const Annotation *annotation, json_t *row) {
    if (json_object_del(row, "counted_for") < 0)
        return;
    json_object_set_new(row, "self_percent",
                        sheet_percent((double)sheet_number(row, "self"), (double)annotation->total));
    json_object_set_new(row, "total_percent",
                        sheet_percent((double)sheet_number(row, "total"), (double)annotation->total));
}

static json_t *find_row(json_t *rows, int64_t number) {
    g_autofree char *key = g_strdup_printf("%" G_GINT64_FORMAT, number);
    json_t *row = sheet_member(rows, key);

    json_object_set_new(row, "line", json_integer(number));
    return row;
}

/* Rows by line number, by path. */
static json_t *count_lines(const Annotation *annotation) {
    const Profile *profile = annotation->profile;
    json_t *by_path = json_object();
    Table rows = TABLE_OF(json_t *);

    for (guint i = 0; i < annotation->hits->len; i++) {
        const Hit *hit = &g_array_index(annotation->hits, Hit, i);
        const Pprof__Line *line = hit->location->lines[hit->line_index];
        json_t **row = table_add(&rows, (uintptr_t)line);

        if (!*row)
            *row = find_row(sheet_member(by_path, profile_text(profile, function_of(profile, line)->file)),
                            CLAMP(line->number, 0, INT32_MAX));
        annotation_count(annotation, *row, hit->sample_index, is_leaf(hit));
    }
    table_clear(&rows, NULL);
    return by_path;
}

static int compare_lines(const void *a, const void *b) {
    return SORTED_COMPARE(sheet_number(*(json_t *const *)a, "line"), sheet_number(*(json_t *const *)b, "line"));
}

static json_t *describe_file(const Annotation *annotation, const char *path, json_t *rows, char *const *directories) {
    const char *fault = NULL;
    g_auto(GStrv) text = *path ? source_text_load(path, annotation->function, directories, &fault) : NULL;
    int64_t n_lines = text ? g_strv_length(text) : 0;
    g_autoptr(json_t) counted = sheet_sort_members(rows, compare_lines);

    for (size_t i = 0; i < json_array_size(counted); i++) {
        int64_t number = sheet_number(json_array_get(counted, i), "line");
        annotation_finish(annotation, json_array_get(counted, i));
        for (int64_t near = MAX(number - CONTEXT_LINES, 1);
             text && number && near <= MIN(number + CONTEXT_LINES, n_lines); near++)
            json_object_set_new(find_row(rows, near), "text", sheet_text(text[near - 1]));
    }
    return json_pack("{ss sb ss* so}", "path", path, "is_found", text != NULL, "fault", fault, "lines",
                     sheet_sort_members(rows, compare_lines));
}

json_t *annotation_by_line(const Annotation *annotation, char *const *directories) {
    g_autoptr(json_t) by_path = count_lines(annotation);
    json_t *files = json_array(), *rows;
    const char *path;

    json_object_foreach (by_path, path, rows)
        json_array_append_new(files, describe_file(annotation, path, rows, directories));
    return files;
}

static void print_line(const json_t *row, json_int_t number_before) {
    g_autoptr(GString) text =
        g_string_new(sheet_number(row, "line") ? sheet_string(row, "text") : "(no line is known)");
    g_autofree char *spaces = g_strnfill(TAB_WIDTH, ' '), *shares = sheet_format_shares(row);

    if (number_before && sheet_number(row, "line") > number_before + 1 && json_object_get(row, "text"))
        printf("%22s\n", "...");
    g_string_replace(text, "\t", spaces, 0);
    sheet_print_line("%s %6lld  %s", shares, sheet_number(row, "line"), text->str);
}

void annotation_print_lines(const json_t *files) {
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i), *lines = json_object_get(file, "lines");
        const char *path = sheet_string(file, "path");
        putchar('\n');
        sheet_print_line(
            "%s%s%s", *path ? path : "Some of its code has no lines (build it with -g, or install its debug symbols)",
            json_object_get(file, "fault") ? " " : "", sheet_string(file, "fault"));
        puts("  SELF%  TOTAL%   LINE");
        for (size_t n = 0; n < json_array_size(lines); n++)
            print_line(json_array_get(lines, n), n ? sheet_number(json_array_get(lines, n - 1), "line") : 0);
    }
}
