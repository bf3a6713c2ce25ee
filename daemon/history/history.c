#include "history.h"

#include <sys/resource.h>

#include "descriptor.h"
#include "lock.h"
#include "log.h"
#include "scribe.h"
#include "sorted.h"

#define WRITE_INTERVAL_US (5 * G_TIME_SPAN_SECOND)
#define MAX_DELAY_NS NS_PER_SECOND /* from a sample to its store */

struct History {
    char *path;
    char *boot_id;
    Store *const *stores;
    Counters *counters;
    Scribe *scribe;
    GThread *thread;

    GMutex lock;
    GCond changed;
    Limits limits;
    bool is_on;
    bool is_due;
    bool is_ending;
    bool has_tried; /* to write */
    bool is_readable;
    bool seems_damaged;
    char *fault;
};

static void note_fault(History *history, char *fault) {
    if (fault && g_strcmp0(fault, history->fault) != 0)
        log_warning("%s; samples are kept in memory only for now", fault);
    else if (!fault && history->fault)
        log_info("the history is being written again");
    g_free(history->fault);
    history->fault = fault;
}

static void write_once(History *history) {
    Limits limits = history->limits;
    bool is_last = history->is_ending, is_damaged = history->seems_damaged;

    history->seems_damaged = history->is_due = false;
    g_mutex_unlock(&history->lock);
    if (is_damaged)
        scribe_set_aside(history->scribe);
    char *fault = scribe_write(history->scribe, clock_now_ns() - (is_last ? 0 : MAX_DELAY_NS), limits, is_last);
    g_mutex_lock(&history->lock);
    note_fault(history, fault);
    history->has_tried = true;
    history->is_readable = scribe_has_archive(history->scribe);
    g_cond_broadcast(&history->changed);
}

static void *keep_writing(void *data) {
    History *history = data;
    LOCK_SCOPE(&history->lock);

    setpriority(PRIO_PROCESS, gettid(), 0);
    for (bool is_last = false; !is_last;) {
        gint64 due_us = g_get_monotonic_time() + WRITE_INTERVAL_US;

        while (!history->is_due && !history->is_ending && g_cond_wait_until(&history->changed, &history->lock, due_us))
            continue;
        is_last = history->is_ending;
        if (history->is_on)
            write_once(history);
        else
            history->is_due = false;
    }
    return NULL;
}

History *history_new(const char *directory, Store *const *stores, Counters *counters) {
    char *boot_id = descriptor_load_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id");
    History *history = g_new(History, 1);

    *history = (History){g_build_filename(directory, ARCHIVE_NAME, NULL),
                         boot_id ? g_strchomp(boot_id) : g_uuid_string_random(), stores, counters};
    history->scribe = scribe_new(directory, history->boot_id, stores);
    history->thread = g_thread_new("history", keep_writing, history);
    return history;
}

void history_free(History *history) {
    if (!history)
        return;
    g_mutex_lock(&history->lock);
    history->is_ending = true;
    g_cond_broadcast(&history->changed);
    g_mutex_unlock(&history->lock);
    g_thread_join(history->thread);
    scribe_free(history->scribe);
    g_free(history->fault);
    g_free(history->boot_id);
    g_free(history->path);
    g_free(history);
}

void history_configure(History *history, bool is_on, Limits limits) {
    LOCK_SCOPE(&history->lock);

    history->is_on = history->is_due = is_on;
    history->limits = limits;
    g_cond_broadcast(&history->changed);
}

/* Whether there is a file to read. At the start, that takes a moment to find out. */
static bool has_archive(History *history) {
    LOCK_SCOPE(&history->lock);

    for (gint64 deadline_us = g_get_monotonic_time() + WRITE_INTERVAL_US;
         history->is_on && !history->has_tried && g_cond_wait_until(&history->changed, &history->lock, deadline_us);)
        continue;
    return history->is_on && history->is_readable;
}

static char *describe_failure(History *history, const Archive *archive) {
    LOCK_SCOPE(&history->lock);

    if (!archive->error)
        return NULL;
    history->is_due |= history->seems_damaged |= archive_is_damaged(archive);
    g_cond_broadcast(&history->changed);
    return g_strdup_printf("older samples are missing, since %s cannot be read: %s", history->path,
                           archive_strerror(archive));
}

int history_visit(History *history, const Kind *kind, const Query *asked, Visitor visitor, char **ret_fault) {
    Present present = {history->boot_id};
    Query wider = *asked;
    const Query *query = kind->is_wait ? &wider : asked;

    wider.cut_ns = asked->until_ns;
    wider.until_ns += kind->is_wait ? MAX_HELD_NS : 0;
    *ret_fault = NULL;
    int r = store_visit(history->stores[kind->id], query, visitor, &present.before_ns);
    if (r < 0 || query->since_ns >= (int64_t)present.before_ns + query->offset_ns || !has_archive(history))
        return r;
    g_auto(Archive) archive = archive_open_to_read(history->path);
    r = retrieval_visit(&archive, kind->name, query, present, visitor);
    if (r < 0)
        return r;
    counters_add(history->counters, COUNTER_BLOCKS_DAMAGED, r);
    *ret_fault = r ? g_strdup_printf("some samples are missing, since %d blocks of %s are damaged", r, history->path)
                   : describe_failure(history, &archive);
    return 0;
}

static int compare_starts(const void *a, const void *b) {
    return SORTED_COMPARE(((const Interval *)a)->since_ns, ((const Interval *)b)->since_ns);
}

GArray *history_coverage(History *history, const Kind *kind, int64_t since_ns, int64_t offset_ns) {
    Interval recent = {(int64_t)store_state(history->stores[kind->id]).since_ns + offset_ns, INT64_MAX};
    GArray *intervals = g_array_append_val(g_array_new(FALSE, FALSE, sizeof recent), recent);
    guint n_apart = 0;

    if (since_ns < recent.since_ns && has_archive(history)) {
        g_auto(Archive) archive = archive_open_to_read(history->path);

        retrieval_list_runs(&archive, history->boot_id, offset_ns, intervals);
    }
    g_array_sort(intervals, compare_starts);
    Interval *all = (Interval *)intervals->data;
    for (guint i = 0; i < intervals->len; i++) {
        if (n_apart && all[i].since_ns <= all[n_apart - 1].until_ns)
            all[n_apart - 1].until_ns = MAX(all[n_apart - 1].until_ns, all[i].until_ns);
        else
            all[n_apart++] = all[i];
    }
    return g_array_set_size(intervals, n_apart);
}

uint64_t history_size_bytes(const History *history) {
    return retention_size_bytes(history->path);
}

char *history_fault(History *history) {
    has_archive(history);
    LOCK_SCOPE(&history->lock);
    return history->is_on ? g_strdup(history->fault) : NULL;
}
