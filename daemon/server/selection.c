#include "selection.h"

#include "cgroup.h"
#include "label_match.h"
#include "proc_status.h"

enum {
    MAX_CANDIDATES = 10,
    MAX_PIDS = 1024,
};

static const char *given(const char *text) {
    return *text ? text : NULL;
}

char *selection_read(Exchange *exchange, const Wire__Selection *selection, const char *kind_name, Selector *selector,
                     const Kind **kind) {
    *selector = (Selector){exchange->peer.viewer};
    *kind = kind_find(kind_name);
    if (!*kind)
        return g_strdup_printf("this daemon has no profiles of the kind '%s' (upgrade it)", kind_name);
    if (!selection)
        return NULL;
    if (selection->n_pids > MAX_PIDS)
        return g_strdup_printf("a request can name %d processes at most", MAX_PIDS);
    if (selection->cgroup_id && !(exchange->cgroup = cgroup_path_of_id(selection->cgroup_id, false)))
        return g_strdup("the daemon cannot find that cgroup (run both in the same cgroup namespace)");
    *selector =
        (Selector){exchange->peer.viewer,  selection->pids,  selection->n_pids,      (pid_t)selection->tid,
                   given(selection->comm), exchange->cgroup, given(selection->unit), given(selection->container)};
    return NULL;
}

static Census *census_of(const Exchange *exchange) {
    return pipeline_census(exchange->service->pipeline);
}

typedef struct {
    const char *wanted;
    bool is_exact;
    GHashTable *candidates; /* names, by id */
} Search;

static void consider(Search *search, const Origin *origin) {
    const char *id = labels_get(origin->labels, LABEL_CONTAINER_ID);

    search->is_exact |= labels_match_container(origin->labels, search->wanted) && id &&
                        (!g_str_has_prefix(id, search->wanted) || g_str_equal(id, search->wanted) ||
                         g_strcmp0(labels_get(origin->labels, LABEL_CONTAINER), search->wanted) == 0);
    if (id && g_str_has_prefix(id, search->wanted))
        g_hash_table_insert(search->candidates, g_strdup(id), g_strdup(labels_get(origin->labels, LABEL_CONTAINER)));
}

static int consider_span(void *search, const Span *span) {
    for (uint32_t i = 0; i < span->n_origins; i++)
        if (span->has_origin[i])
            consider(search, span->segment->origins[i]);
    return ((Search *)search)->is_exact ? -EALREADY : 0;
}

static char *list_candidates(const Search *search) {
    GString *text = g_string_new(NULL);
    g_autoptr(GList) ids = g_list_sort(g_hash_table_get_keys(search->candidates), (GCompareFunc)strcmp);
    int n_listed = 0;

    g_string_printf(text, "'%s' is the start of %u containers' ids:", search->wanted, g_list_length(ids));
    for (const GList *id = ids; id && n_listed < MAX_CANDIDATES; id = id->next) {
        const char *name = g_hash_table_lookup(search->candidates, id->data);

        g_string_append_printf(text, "%s %s", n_listed++ ? "," : "", (char *)id->data);
        if (g_strcmp0(name, id->data) != 0)
            g_string_append_printf(text, " (%s)", name);
    }
    return g_string_free(text, FALSE);
}

char *selection_find_container(Exchange *exchange, Selector *selector, const Kind *kind, const Query *past) {
    if (!selector->container || g_str_equal(selector->container, NO_LABEL))
        return NULL;
    g_autoptr(GHashTable) candidates = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) live = census_list(census_of(exchange));
    Search search = {selector->container, false, candidates};

    for (guint i = 0; i < live->len; i++)
        if (viewer_sees(&selector->viewer, ((Origin *)live->pdata[i])->owner))
            consider(&search, live->pdata[i]);
    if (past && !search.is_exact) {
        Query all = {{selector->viewer}, past->since_ns, past->until_ns, past->offset_ns};
        g_autofree char *fault = NULL;

        history_visit(exchange->service->history, kind, &all, (Visitor){consider_span, &search}, &fault);
    }
    if (search.is_exact || (exchange->allows_nothing && !g_hash_table_size(candidates)))
        return NULL;
    if (!g_hash_table_size(candidates))
        return g_strdup_printf("there is no container '%s' (`profctl ps` lists those with samples)", search.wanted);
    if (g_hash_table_size(candidates) > 1)
        return list_candidates(&search);
    g_autofree void **ids = g_hash_table_get_keys_as_array(candidates, NULL);
    selector->container = exchange->container = g_strdup(ids[0]);
    return NULL;
}

char *selection_check_unit(const Exchange *exchange, const Selector *selector) {
    g_autoptr(GPtrArray) live = selector->unit && !exchange->allows_nothing ? census_list(census_of(exchange)) : NULL;

    for (guint i = 0; live && i < live->len; i++)
        if (selector_matches(&(Selector){selector->viewer, .unit = selector->unit}, live->pdata[i]))
            return NULL;
    return live ? g_strdup_printf("the unit '%s' has no samples and no process that is profiled%s (`profctl top --by "
                                  "unit` lists the units)",
                                  selector->unit, viewer_sees(&selector->viewer, NO_OWNER) ? "" : " and is yours")
                : NULL;
}

void selection_warn_of_stall(Exchange *exchange, const Selector *selector, pid_t stuck) {
    /* Where one is stuck, others may be. */
    for (size_t i = 0; stuck && i < selector->n_pids; i++)
        if (pipeline_is_stuck_with(exchange->service->pipeline, (pid_t)selector->pids[i]))
            stuck = (pid_t)selector->pids[i];
    g_autofree char *hidden = stuck && selector->viewer.uid ? selection_check_process(exchange, stuck) : NULL;

    if (stuck && !hidden && selector_has_pid(selector, stuck))
        exchange_warn(exchange,
                      "reading the files or memory of process %d has stalled, so some of its samples are "
                      "missing (is its file system answering?)",
                      stuck);
}

static char *check_task(const Exchange *exchange, pid_t id, bool is_thread, Origin **origin) {
    const Viewer *viewer = &exchange->peer.viewer;
    pid_t pid = (pid_t)proc_status_read(id, "Tgid");

    int r = census_inspect(census_of(exchange), pid, origin);
    if (r == -ESRCH || !viewer_sees(viewer, (*origin)->owner))
        return g_strdup_printf("there is no %s %d%s", is_thread ? "thread" : "process", id,
                               viewer_sees(viewer, NO_OWNER)
                                   ? " (`profctl ps` lists the processes with samples)"
                                   : " of yours (to see another user's, use sudo or join the group " READERS_GROUP ")");
    if (!is_thread && pid != id)
        return g_strdup_printf("%d is a thread of process %d (use --tid %d or --pid %d)", id, pid, id, pid);
    if (r == -EACCES)
        return g_strdup_printf("process %d is outside what the daemon was confined to (see its --cgroup and --pid)",
                               pid);
    return r < 0 ? g_strdup_printf("process %d is excluded from profiling (see the settings include.* and exclude.*)",
                                   pid)
                 : NULL;
}

char *selection_check_process(const Exchange *exchange, pid_t pid) {
    g_autoptr(Origin) origin = NULL;

    return check_task(exchange, pid, false, &origin);
}

char *selection_check_alive(const Exchange *exchange, const Selector *selector) {
    g_autoptr(Origin) origin = NULL;
    char *refusal = selector->tid ? check_task(exchange, selector->tid, true, &origin) : NULL;

    for (size_t i = 0; i < selector->n_pids && !refusal; i++)
        refusal = selection_check_process(exchange, (pid_t)selector->pids[i]);
    return refusal;
}

char *selection_check_owned(const Exchange *exchange, pid_t pid) {
    g_autoptr(Origin) origin = NULL;
    char *refusal = check_task(exchange, pid, false, &origin);

    if (refusal || viewer_owns(&exchange->peer.viewer, origin->owner))
        return refusal;
    return g_strdup_printf("process %d is another user's: the group " READERS_GROUP
                           " may read its profiles, but not probe it or read its memory (use sudo)",
                           pid);
}
