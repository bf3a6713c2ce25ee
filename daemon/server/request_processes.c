#include "past.h"
#include "requests.h"
#include "selection.h"

enum {
    MAX_ROWS = 200000
};

typedef struct {
    Wire__Process message;
    Origin *origin; /* of its last sample */
    int64_t last_ns;
    bool is_of_this_boot;
} Row;

typedef struct {
    GPtrArray *rows;
    int64_t offset_ns;
    Table by_process;
    Table threads;
} Tally;

static void row_free(void *row) {
    origin_unref(((Row *)row)->origin);
    g_free(row);
}

static Row *find_row(Tally *tally, const Origin *origin, int64_t offset_ns) {
    int64_t started_ns = (int64_t)origin->start_time_ns + offset_ns;
    Row **slot = table_add(&tally->by_process, table_mix(table_mix(0, started_ns), origin->pid));
    bool *is_counted = table_add(&tally->threads, table_mix(table_mix(0, started_ns), origin->tid));

    if (!*slot) {
        *slot = g_memdup2(&(Row){WIRE__PROCESS__INIT, .is_of_this_boot = offset_ns == tally->offset_ns}, sizeof(Row));
        (*slot)->message.started_ns = started_ns;
        g_ptr_array_add(tally->rows, *slot);
    }
    (*slot)->message.n_threads += !*is_counted;
    *is_counted = true;
    return *slot;
}

static int count_samples(void *context, const Span *span) {
    g_autofree Row **rows = g_new0(Row *, span->n_origins);
    Tally *tally = context;

    SPAN_FOREACH (span, sample) {
        Origin *origin = span->segment->origins[sample->origin];
        Row *row = rows[sample->origin] ? rows[sample->origin]
                                        : (rows[sample->origin] = find_row(tally, origin, span->offset_ns));

        if (!row->origin || (row->origin != origin && (int64_t)sample->time_ns >= row->last_ns)) {
            origin_unref(row->origin);
            row->origin = origin_ref(origin);
        }
        row->last_ns = MAX(row->last_ns, (int64_t)sample->time_ns);
        row->message.cpu_ns += sample->weight;
        row->message.n_samples++;
        row->message.n_complete += sample->is_complete;
        row->message.n_named += sample->is_named;
    }
    return tally->rows->len > MAX_ROWS ? -E2BIG : 0;
}

static char *or_empty(const char *text) {
    return (char *)(text ? text : "");
}

static void describe(const Exchange *exchange, Row *row) {
    const Origin *origin = row->origin;
    Wire__Process *process = &row->message;

    process->pid = origin->pid;
    process->comm = (char *)origin->comm;
    process->running = row->is_of_this_boot && (!origin->pid || identity_is_alive(origin->pid, origin->start_time_ns));
    process->unit = or_empty(labels_get(origin->labels, LABEL_UNIT));
    process->container = or_empty(labels_get(origin->labels, LABEL_CONTAINER));
    process->container_id = or_empty(labels_get(origin->labels, LABEL_CONTAINER_ID));
    process->pod = or_empty(labels_get(origin->labels, LABEL_POD));

    /* It may have become somebody else's since. */
    g_autofree char *hidden = process->running && !viewer_sees(&exchange->peer.viewer, NO_OWNER)
                                  ? selection_check_owned(exchange, origin->pid)
                                  : NULL;
    TargetState state = process->running && !hidden ? pipeline_target_state(exchange->service->pipeline, origin->pid)
                                                    : (TargetState){0};
    process->runtime = or_empty(state.runtime);
    process->note = or_empty(state.note);
}

int request_processes(Exchange *exchange, const Wire__Query *request) {
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(row_free);
    Wire__ProcessList list = WIRE__PROCESS_LIST__INIT;
    const Kind *kind;
    Query query = {0};

    g_autofree char *refusal = past_read_query(exchange, request, &query, &kind);
    if (refusal)
        return exchange_refuse(exchange, "%s", refusal);
    Tally tally = {rows, query.offset_ns, TABLE_OF(Row *), TABLE_OF(bool)};
    int r = past_visit(exchange, &KINDS[KIND_CPU], &query, (Visitor){count_samples, &tally});
    table_clear(&tally.by_process, NULL);
    table_clear(&tally.threads, NULL);
    if (r == -E2BIG)
        return exchange_refuse(exchange, "there are more than %d processes to list (ask for a shorter time)", MAX_ROWS);
    if (r < 0)
        return r;
    if (!rows->len && ((refusal = selection_check_alive(exchange, &query.selector)) ||
                       (refusal = selection_check_unit(exchange, &query.selector))))
        return exchange_refuse(exchange, "%s", refusal);

    for (guint i = 0; i < rows->len; i++)
        describe(exchange, rows->pdata[i]);
    list.n_processes = rows->len;
    list.processes = (Wire__Process **)rows->pdata;
    list.duration_ns = query.until_ns - query.since_ns;
    return exchange_send(exchange, RESPONSE(PROCESSES, processes, &list));
}
