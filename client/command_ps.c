#include "commands.h"
#include "link.h"
#include "message.h"
#include "sheet.h"
#include "sorted.h"
#include "timeline_view.h"

static const Column COLUMNS[] = {
    {"pid", "PID"},
    {"comm", "COMM"},
    {"running", "RUNNING"},
    {"threads", "THREADS"},
    {"cpu_percent", "CPU%"},
    {"cpu_ns", "CPU", "nanoseconds"},
    {"samples", "SAMPLES"},
    {"complete_percent", "COMPLETE"},
    {"named_percent", "NAMED"},
    {"unit", "UNIT", .max_length = 32},
    {"container", "CONTAINER", .max_length = 32},
    {"pod", "POD"},
    {"runtime", "RUNTIME"},
    {"note", "NOTE"},
    {NULL},
};

static int compare_cpu(const void *a, const void *b) {
    return SORTED_COMPARE((*(Wire__Process *const *)b)->cpu_ns, (*(Wire__Process *const *)a)->cpu_ns);
}

static json_t *describe(const Wire__Process *process, uint64_t duration_ns) {
    return json_pack("{si so sb si so sI sI so so so so so so so so sI}", "pid", process->pid, "comm",
                     sheet_text(process->comm), "running", process->running, "threads", process->n_threads,
                     "cpu_percent", sheet_percent((double)process->cpu_ns, (double)duration_ns), "cpu_ns",
                     (json_int_t)process->cpu_ns, "samples", (json_int_t)process->n_samples, "complete_percent",
                     sheet_percent((double)process->n_complete, (double)process->n_samples), "named_percent",
                     sheet_percent((double)process->n_named, (double)process->n_samples), "runtime",
                     sheet_text(process->runtime), "note", sheet_text(process->note), "unit", sheet_text(process->unit),
                     "container", sheet_text(process->container), "container_id", sheet_text(process->container_id),
                     "pod", sheet_text(process->pod), "started_ns", (json_int_t)process->started_ns);
}

int command_ps(char **argv, const char *summary) {
    g_auto(Question) question = {0};
    g_auto(Link) link = LINK_CLOSED;
    g_autoptr(Wire__Response) response = NULL;
    g_autoptr(json_t) rows = json_array();
    gboolean wants_timeline = false;
    const GOptionEntry options[] = {
        {"timeline", 0, 0, G_OPTION_ARG_NONE, &wants_timeline, "List every start, exec and exit instead", NULL},
        G_OPTION_ENTRY_NULL,
    };

    int r = question_parse(argv, summary, ASKS_WHOSE | ASKS_PAST | ASKS_JSON, options, &question);
    if (r >= 0 && wants_timeline)
        return timeline_show_processes(&question);
    if (r >= 0)
        r = link_open(&link, &question);
    if (r < 0)
        return r;
    Wire__Query query = question_query(&question);
    r = link_ask(&link, REQUEST(PROCESSES, processes, &query), WIRE__RESPONSE__BODY_PROCESSES, &response);
    if (r < 0)
        return r;

    const Wire__ProcessList *list = response->processes;
    if (list->n_processes)
        qsort(list->processes, list->n_processes, sizeof(Wire__Process *), compare_cpu);
    else
        message_print("there are no samples: nothing that was asked for has run yet");
    for (size_t i = 0; i < list->n_processes; i++)
        json_array_append_new(rows, describe(list->processes[i], list->duration_ns));
    g_autoptr(json_t) report = json_pack("{sI sO}", "duration_ns", (json_int_t)list->duration_ns, "rows", rows);
    if (question.wants_json)
        sheet_print_json(report);
    else
        sheet_print(COLUMNS, rows);
    return 0;
}
