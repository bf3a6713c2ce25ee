#include "timeline_view.h"

#include "amount.h"
#include "message.h"
#include "sorted.h"
#include "timeline.h"

enum {
    MAX_ROWS = 40 /* of readings, and of collections */
};

static const Column PROCESS_COLUMNS[] = {
    {"time_ns", "TIME", "date"},
    {"event", "EVENT"},
    {"pid", "PID"},
    {"comm", "COMM"},
    {"status", "STATUS"},
    {"signal", "SIGNAL"},
    {"unit", "UNIT", .max_length = 32},
    {"container", "CONTAINER", .max_length = 32},
    {NULL},
};

static const Column READING_COLUMNS[] = {
    {"time_ns", "TIME", "date"},
    {"heap_used_bytes", "HEAP", "bytes"},
    {"heap_committed_bytes", "COMMITTED", "bytes"},
    {"metaspace_used_bytes", "METASPACE", "bytes"},
    {"threads", "THREADS"},
    {"classes_loaded", "CLASSES"},
    {"compilations_ns", "COMPILING", "nanoseconds"},
    {"safepoints_ns", "SAFEPOINTS", "nanoseconds"},
    {NULL},
};

static const Column COLLECTION_COLUMNS[] = {{"time_ns", "TIME", "date"},
                                            {"pause_ns", "PAUSE", "nanoseconds"},
                                            {"collector", "COLLECTOR"},
                                            {"note", "NOTE"},
                                            {NULL}};

int timeline_show_processes(const Question *question) {
    g_auto(Link) link = LINK_CLOSED;
    g_autoptr(json_t) rows = NULL;

    int r = link_open(&link, question);
    if (r >= 0)
        r = timeline_fetch_processes(&link, question, &rows);
    if (r < 0)
        return r;
    g_autoptr(json_t) report = json_pack("{sO}", "rows", rows);
    if (!json_array_size(rows))
        message_print("no process that was asked for started or ended in that time");
    if (question->wants_json)
        sheet_print_json(report);
    else
        sheet_print(PROCESS_COLUMNS, rows);
    return 0;
}

static void print_readings(const json_t *readings) {
    size_t n_readings = json_array_size(readings), n_shown = MIN(n_readings, MAX_ROWS);
    g_autoptr(json_t) rows = json_array();

    for (size_t i = 0; i < n_shown; i++)
        json_array_append(rows, json_array_get(readings, n_shown > 1 ? i * (n_readings - 1) / (n_shown - 1) : 0));
    printf("%zu of %zu readings; times are totals since the JVM started\n", n_shown, n_readings);
    sheet_print(READING_COLUMNS, rows);
}

static double mean_pause_ns(const json_t *row) {
    return (double)sheet_number(row, "pause_ns") / (double)MAX(sheet_number(row, "count"), 1);
}

static int compare_pauses(const void *a, const void *b) {
    return SORTED_COMPARE(*(const double *)b, *(const double *)a);
}

static void print_collections(const json_t *collections) {
    size_t n_rows = json_array_size(collections);
    g_autofree double *pauses = g_new(double, n_rows + 1);
    g_autoptr(json_t) rows = json_array();
    json_int_t count = 0, pause_ns = 0;

    for (size_t i = 0; i < n_rows; i++)
        pauses[i] = mean_pause_ns(json_array_get(collections, i));
    qsort(pauses, n_rows, sizeof *pauses, compare_pauses);
    for (size_t i = 0; i < n_rows; i++) {
        json_t *row = json_array_get(collections, i);

        count += sheet_number(row, "count");
        pause_ns += sheet_number(row, "pause_ns");
        if (sheet_number(row, "count") > 1)
            json_object_set_new(row, "note", json_sprintf("the sum of %lld pauses", sheet_number(row, "count")));
        if (n_rows <= MAX_ROWS || (mean_pause_ns(row) >= pauses[MAX_ROWS - 1] && json_array_size(rows) < MAX_ROWS))
            json_array_append(rows, row);
    }
    g_autofree char *total = amount_format(pause_ns, "nanoseconds");
    printf("\n%lld collections, which paused it for %s%s\n", count, total,
           n_rows > MAX_ROWS ? "; the longest are below, and --json has all" : "");
    sheet_print(COLLECTION_COLUMNS, rows);
}

int timeline_show_jvm(const Question *question, uint32_t pid) {
    g_auto(Link) link = LINK_CLOSED;
    g_autoptr(json_t) events = NULL;
    g_autoptr(json_t) life = NULL;
    g_autofree char *repeated = NULL;
    Question own = *question;

    own.selection.pids = &pid;
    own.selection.n_pids = 1;
    int r = link_open(&link, question);
    if (r >= 0)
        r = timeline_fetch_jvms(&link, &own, &events);
    if (r < 0)
        return r;
    if (!json_array_size(events))
        return message_fail(
            -ENODATA,
            "there is no timeline of a JVM with PID %u in that time (it has none under -XX:-UsePerfData; "
            "`profctl ps --since TIME` lists the processes)",
            pid);
    /* Its warnings are those of the first answer again. */
    message_divert(&repeated);
    r = timeline_fetch_processes(&link, &own, &life);
    message_divert(NULL);
    if (r < 0)
        return message_fail(r, "%s", repeated);
    g_autoptr(json_t) report = json_pack("{sO so so}", "events", life, "readings", timeline_select(events, "reading"),
                                         "collections", timeline_select(events, "collection"));
    if (question->wants_json) {
        sheet_print_json(report);
        return 0;
    }
    sheet_print(PROCESS_COLUMNS, life);
    if (json_array_size(life))
        putchar('\n');
    print_readings(json_object_get(report, "readings"));
    print_collections(json_object_get(report, "collections"));
    return 0;
}
