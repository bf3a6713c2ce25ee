#include "ranking.h"

#include <stdio.h>

#include "amount.h"
#include "margin.h"
#include "message.h"
#include "question.h"
#include "sorted.h"
#include "summary.h"

enum {
    MAX_PARTS_PRINTED = 4
};

typedef struct {
    uint32_t number;
    int64_t self;
    int64_t total;
    int64_t objects; /* as `self` */
} Row;

typedef struct {
    const Ranking *ranking;
    const Profile *profile;
    int value_index;
    Tally *tally;
    double whole;
    double n_samples;
} Report;

static int parse_sort(const char *name, SortKey *ret) {
    static const char *const NAMES[] = {[SORT_SELF] = "self", [SORT_TOTAL] = "total", [SORT_NAME] = "name"};

    for (*ret = 0; *ret < G_N_ELEMENTS(NAMES); (*ret)++)
        if (!name || g_ascii_strcasecmp(name, NAMES[*ret]) == 0)
            return 0;
    return message_usage("cannot sort by '%s' (--sort takes self, total, name)", name);
}

int ranking_parse(const char *by, const char *sort, const char *limit, bool is_json, Ranking *ranking) {
    *ranking = (Ranking){.limit = is_json ? 0 : DEFAULT_ROWS};
    int r = grouping_parse(by, &ranking->grouping);
    if (r >= 0)
        r = parse_sort(sort, &ranking->sort);
    return r >= 0 && limit ? question_parse_number("--limit", limit, 0, INT_MAX, &ranking->limit) : r;
}

static GArray *add_up(const Report *report) {
    const Profile *profile = report->profile;
    int objects_index = MAX(profile_find_type(profile, "alloc_objects"), profile_find_type(profile, "inuse_objects"));
    GArray *rows = g_array_new(FALSE, TRUE, sizeof(Row));

    for (size_t i = 0; i < profile->message->n_samples; i++) {
        const int64_t *values = profile->message->samples[i]->values;
        const GArray *counted = tally_rows_of(report->tally, profile->message->samples[i]);
        const uint32_t *numbers = (const uint32_t *)counted->data;
        if (!counted->len)
            continue;
        Row *all = (Row *)g_array_set_size(rows, tally_count(report->tally))->data;
        all[*numbers].self += values[report->value_index];
        all[*numbers].objects += objects_index < 0 ? 0 : values[objects_index];
        for (guint depth = 0; depth < counted->len; depth++)
            all[numbers[depth]].total += values[report->value_index];
    }
    for (guint i = 0; i < rows->len; i++)
        g_array_index(rows, Row, i).number = i;
    return rows;
}

static int compare_rows(const void *a, const void *b, void *context) {
    const Report *report = context;
    SortKey sort = report->ranking->sort;
    const Row *first = a, *second = b;
    int by_self = SORTED_COMPARE(second->self, first->self);
    int by_total = SORTED_COMPARE(second->total, first->total);
    int order = sort == SORT_NAME ? 0 : sort == SORT_SELF ? 2 * by_self + by_total : 2 * by_total + by_self;

    /* There can be a million stacks of the same weight, whose names are long. */
    if (order || (sort != SORT_NAME && report->ranking->grouping->type == BY_STACK))
        return order;
    return strcmp(tally_name(report->tally, first->number), tally_name(report->tally, second->number));
}

static void add_share(const Report *report, json_t *object, const char *const keys[3], int64_t weight) {
    json_object_set_new(object, keys[0], json_integer(weight));
    json_object_set_new(object, keys[1], sheet_percent((double)weight, report->whole));
    if (report->n_samples >= 0)
        json_object_set_new(
            object, keys[2],
            sheet_percent(margin_of_share((double)weight / MAX(report->whole, 1), report->n_samples), 1));
}

static json_t *describe_row(const Report *report, const Row *row) {
    const Grouping *grouping = report->ranking->grouping;
    json_t *object = json_pack("{so}", "name", sheet_text(tally_name(report->tally, row->number)));

    add_share(report, object, (const char *[]){"self", "self_percent", "self_margin_percent"}, row->self);
    if (row->objects)
        json_object_set_new(object, "objects", json_integer(row->objects));
    if (grouping->type == BY_FRAME) {
        add_share(report, object, (const char *[]){"total", "total_percent", "total_margin_percent"}, row->total);
        json_object_set_new(object, "module", sheet_text(tally_module(report->tally, row->number)));
    }
    for (const char *const *key = grouping->labels; key[0] && key[1]; key++) {
        const Pprof__Label *label = profile_label(report->profile, tally_example(report->tally, row->number), *key);
        json_object_set_new(object, *key, label ? sheet_label(report->profile, label) : json_null());
    }
    return object;
}

/* Each part is the table of a profile that has only the row's samples. */
static void add_parts(const Report *report, GPtrArray *samples, json_t *object) { // NOLINT(misc-no-recursion)
    Pprof__Profile message = *report->profile->message;

    message.samples = (Pprof__Sample **)samples->pdata;
    message.n_samples = samples->len;
    for (const char *const *key = report->ranking->grouping->parts; *key; key++) {
        Grouping by_part = {*key, BY_LABELS, .labels = {*key}};
        g_autoptr(json_t) part = ranking_report(&(Ranking){&by_part}, &(Profile){&message}, report->value_index);
        json_object_set(object, *key, json_object_get(part, "rows"));
    }
}

/* Of arrays of samples, by row. */
static GPtrArray *deal_out(const Report *report) {
    GPtrArray *by_row = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

    while (by_row->len < tally_count(report->tally))
        g_ptr_array_add(by_row, g_ptr_array_new());
    for (size_t i = 0; i < report->profile->message->n_samples; i++) {
        Pprof__Sample *sample = report->profile->message->samples[i];
        g_ptr_array_add(by_row->pdata[g_array_index(tally_rows_of(report->tally, sample), uint32_t, 0)], sample);
    }
    return by_row;
}

json_t *ranking_report(const Ranking *ranking, const Profile *profile, int value_index) { // NOLINT(misc-no-recursion)
    g_autoptr(Tally) tally = tally_new(ranking->grouping, profile);
    json_t *object = summary_report(profile, value_index), *shown = json_array();
    Report report = {
        ranking, profile, value_index, tally, (double)sheet_number(object, "total"), margin_count_samples(profile)};
    g_autoptr(GArray) rows = add_up(&report);
    g_autoptr(GPtrArray) samples = *ranking->grouping->parts ? deal_out(&report) : NULL;
    json_int_t n_rows = 0;

    g_array_sort_with_data(rows, compare_rows, &report);
    for (guint i = 0; i < rows->len; i++) {
        const Row *row = &g_array_index(rows, Row, i);
        if ((!row->total && !row->self) ||
            (ranking->filter && *ranking->filter && !strcasestr(tally_name(tally, row->number), ranking->filter)) ||
            (n_rows++ >= ranking->limit && ranking->limit))
            continue;
        json_t *described = describe_row(&report, row);
        if (samples)
            add_parts(&report, samples->pdata[row->number], described);
        json_array_append_new(shown, described);
    }
    json_object_update_new(object,
                           json_pack("{ss sI so}", "by", ranking->grouping->name, "row_count", n_rows, "rows", shown));
    return object;
}

char *ranking_format_table(const json_t *report) {
    g_autofree char *title = g_ascii_strup(sheet_string(report, "by"), -1);
    const char *unit = sheet_string(report, "unit");
    const Column columns[] = {
        {"self_percent", "SELF%"},
        {"self_margin_percent", "+-", MARGIN},
        {"self", "SELF", unit},
        {"total_percent", "TOTAL%"},
        {"total_margin_percent", "+-", MARGIN},
        {"total", "TOTAL", unit},
        {"objects", "OBJECTS"},
        {"pid", "PID"},
        {"tid", "TID"},
        {"holder_tid", "TID"},
        {"class", "CLASS"},
        {"container_id", "ID", .max_length = SHORT_ID_LENGTH},
        {"pod", "POD"},
        {"module", "MODULE", .max_length = 20},
        {"name", title, .max_length = g_str_equal(title, "CONTAINER") ? 63 : 0},
        {NULL},
    };

    return sheet_format(columns, json_object_get(report, "rows"));
}

static void print_share(const json_t *row, const char *unit, const char *what) {
    g_autofree char *amount = amount_format(sheet_number(row, "self"), unit);
    g_autofree char *margin = json_object_get(row, "self_margin_percent")
                                  ? g_strdup_printf(" +-%.1f", sheet_real(row, "self_margin_percent"))
                                  : g_strdup("");

    sheet_print_line("%.1f%%%s  %s%s", sheet_real(row, "self_percent"), margin, amount, what);
}

static void print_stack(const json_t *row, const char *unit) {
    g_auto(GStrv) frames = g_strsplit(sheet_string(row, "name"), STACK_SEPARATOR, -1);

    print_share(row, unit, "");
    for (char **frame = frames; *frame; frame++)
        sheet_print_line("    %s", *frame);
}

static void print_parts(const char *title, const json_t *parts) {
    for (size_t i = 0; i < MIN(json_array_size(parts), MAX_PARTS_PRINTED); i++)
        sheet_print_line("    %-10s %3.0f%%  %s", i ? "" : title, sheet_real(json_array_get(parts, i), "self_percent"),
                         sheet_string(json_array_get(parts, i), "name"));
    if (json_array_size(parts) > MAX_PARTS_PRINTED)
        printf("%21sand %zu more\n", "", json_array_size(parts) - MAX_PARTS_PRINTED);
}

static void print_holder(const json_t *row, const char *unit) {
    json_int_t tid = sheet_number(row, "holder_tid");
    g_autofree char *number = tid ? g_strdup_printf(" (%lld)", tid) : g_strdup("");
    g_autofree char *what =
        g_strdup_printf(" for %s, held by %s%s", sheet_string(row, "class"), sheet_string(row, "name"), number);

    print_share(row, unit, what);
    print_parts("blocking", json_object_get(row, "waiter"));
    if (tid)
        print_parts("meanwhile", json_object_get(row, "holder_doing"));
}

void ranking_print(const json_t *report) {
    const char *by = sheet_string(report, "by");
    void (*print_row)(const json_t *, const char *) = g_str_equal(by, "stack")    ? print_stack
                                                      : g_str_equal(by, "holder") ? print_holder
                                                                                  : NULL;
    const json_t *rows = json_object_get(report, "rows");
    g_autofree char *summary = summary_format(report);
    g_autofree char *table = print_row ? NULL : ranking_format_table(report);

    printf("%s\n%s%s", summary, table ? "\n" : "", table ? table : "");
    for (size_t i = 0; print_row && i < json_array_size(rows); i++) {
        putchar('\n');
        print_row(json_array_get(rows, i), sheet_string(report, "unit"));
    }
}
