#include "selection.h"

#include "cgroup.h"
#include "clock.h"
#include "proc_status.h"

char *selection_read(Exchange *exchange, const Wire__Selection *selection, const char *kind_name, Selector *selector,
                     const Kind **kind) {
    *selector = (Selector){0};
    *kind = kind_find(kind_name);
    if (!*kind)
        return g_strdup_printf("this daemon has no profiles of the kind '%s' (upgrade it)", kind_name);
    if (!selection)
        return NULL;
    if (selection->cgroup_id && !(exchange->cgroup = cgroup_path_of_id(selection->cgroup_id)))
        return g_strdup("the daemon cannot find that cgroup (run both in the same cgroup namespace)");
    *selector = (Selector){selection->pids, selection->n_pids, (pid_t)selection->tid,
                           *selection->comm ? selection->comm : NULL, exchange->cgroup};
    return NULL;
}

void selection_warn_of_stall(Exchange *exchange, const Selector *selector, pid_t stuck) {
    if (stuck && selector_has_pid(selector, stuck))
        exchange_warn(exchange,
                      "reading the files or memory of process %d has stalled, so some of its samples are "
                      "missing (is its file system answering?)",
                      stuck);
}

static uint64_t to_sample_time(int64_t wall_ns, uint64_t now_ns) {
    int64_t offset_ns = clock_wall_offset_ns();

    return wall_ns < offset_ns ? 0 : MIN((uint64_t)wall_ns - offset_ns, now_ns);
}

char *selection_read_query(Exchange *exchange, const Wire__Query *request, Query *query, const Kind **kind) {
    Pipeline *pipeline = exchange->service->pipeline;
    uint64_t now_ns = clock_now_ns();

    char *refusal = selection_read(exchange, request->selection, request->kind, &query->selector, kind);
    if (refusal)
        return refusal;
    selection_warn_of_stall(exchange, &query->selector, pipeline_flush(pipeline));
    query->until_ns = request->until_ns ? to_sample_time(request->until_ns, now_ns) : now_ns;
    query->since_ns = request->since_ns
                          ? to_sample_time(request->since_ns, now_ns)
                          : query->until_ns - MIN(DEFAULT_WINDOW_SECONDS * NS_PER_SECOND, query->until_ns);

    uint64_t kept_ns = store_state(pipeline_recent(pipeline, *kind)).since_ns;
    if (query->until_ns <= kept_ns)
        return g_strdup_printf("the daemon has nothing from that time: its samples go back %.0f s",
                               (double)(now_ns - kept_ns) / NS_PER_SECOND);
    if (query->since_ns < kept_ns && request->since_ns)
        exchange_warn(exchange, "the daemon's samples go back only %.0f s", (double)(now_ns - kept_ns) / NS_PER_SECOND);
    query->since_ns = MIN(MAX(query->since_ns, kept_ns), query->until_ns - 1);
    return NULL;
}

static char *check_task(const Exchange *exchange, pid_t id, bool is_thread) {
    pid_t pid = (pid_t)proc_status_read(id, "Tgid");

    if (pid < 0)
        return g_strdup_printf("there is no %s %d (`profctl ps` lists the processes with samples)",
                               is_thread ? "thread" : "process", id);
    if (!is_thread && pid != id)
        return g_strdup_printf("%d is a thread of process %d (use --tid %d or --pid %d)", id, pid, id, pid);
    if (!pipeline_sees(exchange->service->pipeline, pid))
        return g_strdup_printf("process %d is outside what the daemon was confined to (see its --cgroup and --pid)",
                               pid);
    return NULL;
}

char *selection_check_alive(const Exchange *exchange, const Selector *selector) {
    char *refusal = selector->tid ? check_task(exchange, selector->tid, true) : NULL;

    for (size_t i = 0; i < selector->n_pids && !refusal; i++)
        refusal = check_task(exchange, (pid_t)selector->pids[i], false);
    return refusal;
}
