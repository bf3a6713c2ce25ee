#include "requests.h"
#include "selection.h"

typedef struct {
    Wire__Process message;
    uint64_t start_time_ns;
    char comm[COMM_BYTES];
} Row;

typedef struct {
    GPtrArray *rows;
    Table by_process;
    Table threads;
} Tally;

static void count_sample(void *context, const Segment *segment, const Sample *sample) {
    Tally *tally = context;
    const Origin *origin = segment->origins[sample->origin];
    Row **slot = table_add(&tally->by_process, table_mix(table_mix(0, origin->start_time_ns), origin->pid));

    if (!*slot) {
        *slot = g_memdup2(&(Row){WIRE__PROCESS__INIT, origin->start_time_ns, ""}, sizeof(Row));
        g_ptr_array_add(tally->rows, *slot);
    }
    Wire__Process *process = &(*slot)->message;
    bool *is_counted = table_add(&tally->threads, table_mix(table_mix(0, origin->start_time_ns), origin->tid));
    process->n_threads += !*is_counted;
    *is_counted = true;
    process->pid = origin->pid;
    process->comm = memcpy((*slot)->comm, origin->comm, COMM_BYTES);
    process->cpu_ns += sample->weight;
    process->n_samples++;
    process->n_complete += sample->is_complete;
    process->n_named += sample->is_named;
}

int request_processes(Exchange *exchange, const Wire__Query *request) {
    Pipeline *pipeline = exchange->service->pipeline;
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free);
    Tally tally = {rows, TABLE_OF(Row *), TABLE_OF(bool)};
    Wire__ProcessList list = WIRE__PROCESS_LIST__INIT;
    const Kind *kind;
    Query query = {0};

    g_autofree char *refusal = selection_read_query(exchange, request, &query, &kind);
    if (refusal)
        return exchange_refuse(exchange, "%s", refusal);
    store_visit(pipeline_recent(pipeline, &KINDS[KIND_CPU]), &query, count_sample, &tally);
    table_clear(&tally.by_process, NULL);
    table_clear(&tally.threads, NULL);
    if (!rows->len && (refusal = selection_check_alive(exchange, &query.selector)))
        return exchange_refuse(exchange, "%s", refusal);

    for (guint i = 0; i < rows->len; i++) {
        Row *row = rows->pdata[i];
        pid_t pid = (pid_t)row->message.pid;

        row->message.running = !pid || identity_is_alive(pid, row->start_time_ns);
        TargetState state = row->message.running ? pipeline_target_state(pipeline, pid) : (TargetState){0};
        row->message.runtime = (char *)(state.runtime ? state.runtime : "");
        row->message.note = (char *)(state.note ? state.note : "");
    }
    list.n_processes = rows->len;
    list.processes = (Wire__Process **)rows->pdata;
    list.duration_ns = query.until_ns - query.since_ns;
    return exchange_send(exchange, RESPONSE(PROCESSES, processes, &list));
}
