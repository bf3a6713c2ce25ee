#include "ranking.h"

#include "amount.h"
#include "frame_names.h"
#include "sorted.h"
#include "table.h"
#include "text.h"
#include "tier.h"

const Grouping GROUPINGS[] = {
    {"function", BY_FRAME},
    {"line", BY_FRAME, .by_line = true},
    {"tier", BY_TIER},
    {"class", BY_LABELS, .labels = {"class"}},
    {"thread", BY_LABELS, .labels = {"pid", "started_ms", "tid", "thread"}},
    {"process", BY_LABELS, .labels = {"pid", "started_ms", "comm"}},
    {"container", BY_LABELS, .labels = {"container_id", "pod", "container"}},
    {"unit", BY_LABELS, .labels = {"unit"}},
    {NULL},
};

typedef struct {
    const char *name;
    const char *module;
    const Pprof__Sample *example; /* has the row's labels */
    int64_t self;
    int64_t total;
    int64_t objects;    /* as `self` */
    size_t counted_for; /* the last sample in the total, plus one */
} Row;

static void add_by_frame(GArray *rows, const FrameNames *names, const Profile *profile, int value_index) {
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));

    for (guint i = 0; i < names->names->len; i++) {
        const FrameName *name = &g_array_index(names->names, FrameName, i);

        g_array_append_vals(rows, &(Row){.name = name->name, .module = name->module}, 1);
    }
    for (size_t i = 0; i < profile->message->n_samples; i++) {
        int64_t value = profile->message->samples[i]->values[value_index];

        frame_names_stack(names, profile->message->samples[i], stack);
        for (guint depth = 0; depth < stack->len; depth++) {
            Row *row = &g_array_index(rows, Row, g_array_index(stack, uint32_t, depth));

            row->self = profile_add(row->self, depth ? 0 : value);
            row->total = profile_add(row->total, row->counted_for > i ? 0 : value);
            row->counted_for = i + 1;
        }
    }
}

static void add_by_labels(GArray *rows, const Grouping *grouping, const Profile *profile, int value_index) {
    Table numbers = TABLE_OF(guint);

    for (size_t i = 0; i < profile->message->n_samples; i++) {
        const Pprof__Sample *sample = profile->message->samples[i];
        const Pprof__Label *label = NULL;
        uint64_t hash = 0;

        for (const char *const *key = grouping->labels; *key; key++) {
            label = profile_label(profile, sample, *key);
            hash = table_mix(table_mix(hash, label ? label->number : 0), label ? label->text : 0);
        }
        guint *number = table_add(&numbers, hash);
        if (!*number) {
            Row row = {.name = label ? profile_text(profile, label->text) : "[none]", .example = sample};

            *number = g_array_append_val(rows, row)->len;
        }
        Row *row = &g_array_index(rows, Row, *number - 1);
        row->self = row->total = profile_add(row->self, sample->values[value_index]);
    }
    table_clear(&numbers, NULL);
}

static void add_by_tier(GArray *rows, const Profile *profile, int value_index) {
    const Pprof__Profile *message = profile->message;

    for (Tier tier = 0; tier < N_TIERS; tier++)
        g_array_append_vals(rows, &(Row){.name = TIERS[tier].name}, 1);
    for (size_t i = 0; i < message->n_samples; i++) {
        const Pprof__Sample *sample = message->samples[i];
        uint64_t mapping = sample->n_locations ? message->locations[sample->locations[0] - 1]->mapping : 0;
        Tier tier =
            mapping ? tier_of_module(profile_text(profile, message->mappings[mapping - 1]->file)) : TIER_UNKNOWN;
        Row *row = &g_array_index(rows, Row, tier);

        row->self = row->total = profile_add(row->self, sample->values[value_index]);
    }
}

/* The same rows in the same order, whichever values are added up. */
static GArray *make_rows(const Grouping *grouping, const FrameNames *names, const Profile *profile, int value_index) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));

    if (grouping->type == BY_FRAME)
        add_by_frame(rows, names, profile, value_index);
    else if (grouping->type == BY_TIER)
        add_by_tier(rows, profile, value_index);
    else
        add_by_labels(rows, grouping, profile, value_index);
    return rows;
}

static int compare_rows(const void *a, const void *b, void *sort_key) {
    SortKey sort = *(const SortKey *)sort_key;
    const Row *first = a, *second = b;
    int by_self = SORTED_COMPARE(second->self, first->self);
    int by_total = SORTED_COMPARE(second->total, first->total);
    int order = sort == SORT_NAME ? 0 : sort == SORT_SELF ? 2 * by_self + by_total : 2 * by_total + by_self;

    return order ? order : strcmp(first->name, second->name);
}

static json_t *describe_row(const Row *row, const Grouping *grouping, const Profile *profile, int64_t whole) {
    json_t *object = json_pack("{so sI so}", "name", sheet_text(row->name), "self", (json_int_t)row->self,
                               "self_percent", sheet_percent((double)row->self, (double)whole));

    if (row->objects)
        json_object_set_new(object, "objects", json_integer(row->objects));
    if (grouping->type == BY_FRAME) {
        json_object_set_new(object, "total", json_integer(row->total));
        json_object_set_new(object, "total_percent", sheet_percent((double)row->total, (double)whole));
        json_object_set_new(object, "module", sheet_text(row->module));
    }
    for (const char *const *key = grouping->labels; key[0] && key[1]; key++) {
        const Pprof__Label *label = profile_label(profile, row->example, *key);

        json_object_set_new(object, *key, label ? sheet_label(profile, label) : json_null());
    }
    return object;
}

static int64_t sum_values(const Profile *profile, int value_index) {
    int64_t sum = 0;

    for (size_t i = 0; i < profile->message->n_samples; i++)
        sum = profile_add(sum, profile->message->samples[i]->values[value_index]);
    return sum;
}

json_t *ranking_report(const Ranking *ranking, const Profile *profile, int value_index) {
    const Grouping *grouping = ranking->grouping;
    g_autoptr(FrameNames) names = grouping->type == BY_FRAME ? frame_names_new(profile, grouping->by_line) : NULL;
    g_autoptr(GArray) rows = make_rows(grouping, names, profile, value_index);
    const Pprof__ValueType *type = profile->message->sample_types[value_index];
    int64_t whole = sum_values(profile, value_index);
    int count_index = profile_find_type(profile, "samples");
    int objects_index = MAX(profile_find_type(profile, "alloc_objects"), profile_find_type(profile, "inuse_objects"));
    json_t *shown = json_array();
    json_int_t n_rows = 0;

    g_autoptr(GArray) counts = objects_index < 0 ? NULL : make_rows(grouping, names, profile, objects_index);
    for (guint i = 0; counts && i < rows->len; i++)
        g_array_index(rows, Row, i).objects = g_array_index(counts, Row, i).self;
    g_array_sort_with_data(rows, compare_rows, (void *)&ranking->sort);
    for (guint i = 0; i < rows->len; i++) {
        const Row *row = &g_array_index(rows, Row, i);

        if ((!row->total && !row->self) || (ranking->filter && !strcasestr(row->name, ranking->filter)))
            continue;
        if (n_rows++ < ranking->limit || !ranking->limit)
            json_array_append_new(shown, describe_row(row, grouping, profile, whole));
    }
    return json_pack("{ss ss ss sI so* sI sI sI so}", "by", grouping->name, "type", profile_text(profile, type->type),
                     "unit", profile_text(profile, type->unit), "total", (json_int_t)whole, "samples",
                     count_index < 0 ? NULL : json_integer(sum_values(profile, count_index)), "time_ns",
                     (json_int_t)profile->message->time_nanos, "duration_ns",
                     (json_int_t)profile->message->duration_nanos, "row_count", n_rows, "rows", shown);
}

Wire__Detail ranking_detail(const Ranking *ranking) {
    const Grouping *grouping = ranking->grouping;
    Wire__Detail detail = WIRE__DETAIL__INIT;

    detail.only_labels = true;
    detail.labels = (char **)grouping->labels;
    detail.n_labels = g_strv_length(detail.labels);
    detail.no_lines = !grouping->by_line;
    detail.no_stacks = grouping->type == BY_LABELS;
    return detail;
}

static const char *text_of(const json_t *report, const char *key) {
    return json_string_value(json_object_get(report, key));
}

char *ranking_format_summary(const json_t *report) {
    g_autofree char *total = amount_format(sheet_number(report, "total"), text_of(report, "unit"));
    g_autofree char *duration = amount_format(sheet_number(report, "duration_ns"), "nanoseconds");
    g_autoptr(GString) summary = g_string_new(NULL);
    size_t n_shown = json_array_size(json_object_get(report, "rows"));

    g_string_printf(summary, "%s: %s", text_of(report, "type"), total);
    if (sheet_number(report, "duration_ns"))
        g_string_append_printf(summary, " in %s", duration);
    if (json_object_get(report, "samples"))
        g_string_append_printf(summary, ", from %lld samples", sheet_number(report, "samples"));
    if ((json_int_t)n_shown < sheet_number(report, "row_count"))
        g_string_append_printf(summary, "; %zu of %lld rows", n_shown, sheet_number(report, "row_count"));
    return text_harmless(summary->str);
}

char *ranking_format_table(const json_t *report) {
    g_autofree char *title = g_ascii_strup(text_of(report, "by"), -1);
    const char *unit = text_of(report, "unit");
    const Column columns[] = {
        {"self_percent", "SELF%"},
        {"self", "SELF", unit},
        {"total_percent", "TOTAL%"},
        {"total", "TOTAL", unit},
        {"objects", "OBJECTS"},
        {"pid", "PID"},
        {"tid", "TID"},
        {"container_id", "ID", .max_length = SHORT_ID_LENGTH},
        {"pod", "POD"},
        {"module", "MODULE", .max_length = 20},
        {"name", title, .max_length = g_str_equal(title, "CONTAINER") ? 63 : 0},
        {NULL},
    };

    return sheet_format(columns, json_object_get(report, "rows"));
}
