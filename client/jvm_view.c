#include "jvm_view.h"

#include "figures.h"
#include "message.h"
#include "sorted.h"

enum {
    MAX_ROWS = 500000 /* of methods, compiled or inlined. A row takes over a kilobyte to lay out. */
};

static const char *const LEVELS[] = {"native", "C1", "C1", "C1", "C2"};

static const Column COLLECTION_COLUMNS[] = {
    {"name", "COLLECTOR"}, {"count", "COUNT"}, {"time_ns", "TIME", "nanoseconds"}, {NULL}};

static const Column COMPILED_COLUMNS[] = {
    {"id", "ID"},         {"tier", "TIER"}, {"level", "LEVEL"}, {"osr", "OSR"}, {"size_bytes", "SIZE", "bytes"},
    {"method", "METHOD"}, {NULL},
};

static int compare_ids(const void *a, const void *b) {
    return SORTED_COMPARE((*(Wire__CompiledMethod *const *)a)->id, (*(Wire__CompiledMethod *const *)b)->id);
}

static json_t *describe_compiled(const Wire__Jvm *jvm) {
    json_t *rows = json_array();
    size_t n_rows = 0;

    if (jvm->has_more_compiled)
        message_print("some compilations are not listed: the limit is 96 MB of names");
    if (jvm->n_compiled)
        qsort(jvm->compiled, jvm->n_compiled, sizeof(Wire__CompiledMethod *), compare_ids);
    for (size_t i = 0; i < jvm->n_compiled; i++) {
        const Wire__CompiledMethod *method = jvm->compiled[i];

        if ((n_rows += 1 + method->n_inlined) > MAX_ROWS) {
            message_print(
                "only the first %zu of %zu compilations are listed: the limit is %d methods, with those inlined", i,
                jvm->n_compiled, MAX_ROWS);
            break;
        }
        json_t *inlined = json_array();
        for (size_t j = 0; j < method->n_inlined; j++)
            json_array_append_new(inlined, sheet_text(method->inlined[j]));
        json_array_append_new(rows,
                              json_pack("{si ss si sb si so so}", "id", method->id, "tier",
                                        method->level < G_N_ELEMENTS(LEVELS) ? LEVELS[method->level] : "unknown",
                                        "level", method->level, "osr", method->is_osr, "size_bytes", method->size_bytes,
                                        "method", sheet_text(method->name), "inlined", inlined));
    }
    return rows;
}

static json_t *describe(const Wire__Jvm *jvm, bool with_compiled) {
    json_t *collectors = json_array();
    json_t *report = json_pack("{so so sb}", "version", sheet_text(jvm->version), "collector",
                               sheet_text(jvm->collector), "precise", jvm->is_precise);

    figures_add_json(report, jvm->figures, jvm->n_figures);
    for (size_t i = 0; i < jvm->n_collections; i++) {
        const Wire__Collections *collections = jvm->collections[i];

        json_array_append_new(collectors,
                              json_pack("{so sI sI}", "name", sheet_text(collections->name), "count",
                                        (json_int_t)collections->count, "time_ns", (json_int_t)collections->time_ns));
    }
    json_object_set_new(report, "collectors", collectors);
    if (with_compiled)
        json_object_set_new(report, "compiled", describe_compiled(jvm));
    return report;
}

/* What was inlined into a method goes on rows of its own, below it. */
static void print_compiled(const json_t *compiled) {
    g_autoptr(json_t) rows = json_array();
    json_t *method, *inlined;
    size_t i, j;

    json_array_foreach (compiled, i, method) {
        json_array_append(rows, method);
        json_array_foreach (json_object_get(method, "inlined"), j, inlined)
            json_array_append_new(rows, json_pack("{ss+}", "method", "  + ", json_string_value(inlined)));
    }
    sheet_print(COMPILED_COLUMNS, rows);
}

static void print_summary(const Wire__Jvm *jvm, const json_t *report) {
    sheet_print_line("Java %s, with the %s collector; inlined methods are %s", jvm->version, jvm->collector,
                     jvm->is_precise ? "precise" : "shown where they are certain");
    figures_print("", jvm->figures, jvm->n_figures, false);
    if (jvm->n_collections)
        putchar('\n');
    sheet_print(COLLECTION_COLUMNS, json_object_get(report, "collectors"));
}

void jvm_view_print(const Wire__Jvm *jvm, bool with_compiled, bool as_json) {
    g_autoptr(json_t) report = describe(jvm, with_compiled);

    if (!jvm->has_counters && !with_compiled)
        message_print("this JVM keeps no counters (start it without -XX:-UsePerfData)");
    if (as_json)
        sheet_print_json(report);
    else if (with_compiled)
        print_compiled(json_object_get(report, "compiled"));
    else
        print_summary(jvm, report);
}
