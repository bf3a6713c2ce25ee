#include "past.h"

#include "rounding.h"
#include "selection.h"

#define MIN_GAP_NS ((int64_t)(100 * NS_PER_MS))
#define FIRST_REACH_NS ((int64_t)(3600 * NS_PER_SECOND)) /* beyond a window, in the search for losses */

enum {
    MAX_GAPS_TOLD = 5,
    REACH_GROWTH = 24, /* each step opens the history, so there must be few */
};

static char *format_time(int64_t time_ns) {
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(time_ns / (int64_t)NS_PER_SECOND);

    return time ? g_date_time_format(time, "%F %T %Z") : g_strdup("an unknown time");
}

static void warn_of_gap(Exchange *exchange, int64_t since_ns, int64_t until_ns, unsigned *n_gaps) {
    g_autofree char *since = format_time(since_ns);

    if (until_ns - since_ns >= MIN_GAP_NS && ++*n_gaps <= MAX_GAPS_TOLD)
        exchange_warn(exchange,
                      "there is a gap of %.1f s from %s, when the daemon was down or could not keep its samples",
                      (double)(until_ns - since_ns) / NS_PER_SECOND, since);
}

/* Cuts off the part of the window from before the oldest sample, and tells of the gaps in the rest. */
static char *fit_window(Exchange *exchange, const Kind *kind, Query *query, bool was_given) {
    g_autoptr(GArray) coverage = history_coverage(exchange->service->history, kind, query->since_ns, query->offset_ns);
    const Interval *all = (const Interval *)coverage->data;
    g_autofree char *oldest = query->since_ns < all[0].since_ns ? format_time(all[0].since_ns) : NULL;
    unsigned n_gaps = 0;

    if (query->until_ns <= all[0].since_ns)
        return exchange->allows_nothing
                   ? NULL
                   : g_strdup_printf("the daemon has nothing from that time: its samples go back to %s", oldest);
    if (oldest && was_given)
        exchange_warn(exchange, "the daemon's samples go back only to %s", oldest);
    query->since_ns = MAX(query->since_ns, all[0].since_ns);
    for (guint i = 1; i < coverage->len; i++)
        warn_of_gap(exchange, MAX(all[i - 1].until_ns, query->since_ns), MIN(all[i].since_ns, query->until_ns),
                    &n_gaps);
    if (n_gaps > MAX_GAPS_TOLD)
        exchange_warn(exchange, "there are %u further gaps", n_gaps - MAX_GAPS_TOLD);
    return NULL;
}

typedef struct {
    int64_t until_ns;
    double n_lost;
    bool is_complete; /* one was noticed after the window, so no later one can reach back into it */
} Losses;

static int add_losses(void *context, const Span *span) {
    Losses *losses = context;

    /* Each was noticed at its time, and happened within its weight before that. */
    SPAN_FOREACH (span, sample) {
        if ((int64_t)(sample->time_ns - sample->weight) + span->offset_ns < losses->until_ns)
            losses->n_lost += sample->count;
        losses->is_complete |= (int64_t)sample->time_ns + span->offset_ns >= losses->until_ns;
    }
    return 0;
}

/* A daemon that was stopped notices its loss however much later, so the search widens until it meets one. */
static void warn_of_losses(Exchange *exchange, const Query *query, int64_t now_ns) {
    Query part = {.until_ns = query->since_ns, .offset_ns = query->offset_ns};
    Losses losses = {query->until_ns};

    for (int64_t reach_ns = FIRST_REACH_NS; !losses.is_complete && part.until_ns < INT64_MAX;) {
        g_autofree char *fault = NULL;

        part.since_ns = part.until_ns;
        part.until_ns = reach_ns < now_ns - query->until_ns ? query->until_ns + reach_ns : INT64_MAX;
        history_visit(exchange->service->history, &KINDS[KIND_LOSS], &part, (Visitor){add_losses, &losses}, &fault);
        reach_ns = MIN(reach_ns, INT64_MAX / REACH_GROWTH) * REACH_GROWTH;
    }
    exchange_warn_of_losses(exchange, (uint64_t)losses.n_lost);
}

char *past_read_query(Exchange *exchange, const Wire__Query *request, Query *query, const Kind **kind) {
    char *refusal = selection_read(exchange, request->selection, request->kind, &query->selector, kind);
    if (refusal)
        return refusal;
    exchange->allows_nothing = request->allows_nothing;
    query->offset_ns = clock_steady_offset_ns();
    /* The times of samples are rounded down, and the offset up. */
    int64_t now_ns = (int64_t)(clock_now_ns() / TIME_STEP_NS * TIME_STEP_NS + TIME_STEP_NS) + query->offset_ns;
    if ((*kind)->is_wait)
        pipeline_sample_waits(exchange->service->pipeline);
    selection_warn_of_stall(exchange, &query->selector, pipeline_flush(exchange->service->pipeline));
    query->until_ns = request->until_ns ? CLAMP(request->until_ns, 1, now_ns) : now_ns;
    query->since_ns = request->since_ns ? CLAMP(request->since_ns, 0, query->until_ns - 1)
                                        : query->until_ns - DEFAULT_WINDOW_SECONDS * (int64_t)NS_PER_SECOND;
    refusal = fit_window(exchange, *kind, query, request->since_ns);
    if (refusal)
        return refusal;
    warn_of_losses(exchange, query, now_ns);
    return selection_find_container(exchange, &query->selector, *kind, query);
}

typedef struct {
    Visitor visitor;
    bool is_by_number;
    Table starts; /* by PID: that of the first process met */
    pid_t reused;
    int64_t starts_ns[2];
} Visit;

static int visit_span(void *context, const Span *span) {
    Visit *visit = context;
    g_autofree bool *is_met = visit->is_by_number && !visit->reused ? g_new0(bool, span->n_origins) : NULL;

    for (const Sample *sample = span->segment->samples; is_met && sample < span->segment->samples + span->n_samples;
         sample++) {
        const Origin *origin = span->segment->origins[sample->origin];

        if (is_met[sample->origin] || !span_has(span, sample))
            continue;
        is_met[sample->origin] = true;
        int64_t start_ns = (int64_t)origin->start_time_ns + span->offset_ns,
                *first_ns = table_add(&visit->starts, origin->pid);
        *first_ns = *first_ns ? *first_ns : start_ns;
        if (*first_ns != start_ns) {
            visit->reused = origin->pid;
            visit->starts_ns[0] = MIN(*first_ns, start_ns);
            visit->starts_ns[1] = MAX(*first_ns, start_ns);
        }
    }
    return visit->visitor.visit(visit->visitor.context, span);
}

int past_visit(Exchange *exchange, const Kind *kind, const Query *query, Visitor visitor) {
    Visit visit = {visitor, query->selector.n_pids || query->selector.tid, TABLE_OF(int64_t)};
    g_autofree char *fault = NULL;

    quota_begin_work(exchange->service->quota, &exchange->peer.viewer);
    int r = history_visit(exchange->service->history, kind, query, (Visitor){visit_span, &visit}, &fault);
    quota_end_work(exchange->service->quota, &exchange->peer.viewer);
    table_clear(&visit.starts, NULL);
    if (fault)
        exchange_warn(exchange, "%s", fault);
    if (visit.reused) {
        g_autofree char *first = format_time(visit.starts_ns[0]), *second = format_time(visit.starts_ns[1]);

        exchange_warn(exchange,
                      "PID %d was reused: this mixes the processes started at %s and at %s (`top --by process` tells "
                      "them apart, and --since or --until picks one)",
                      visit.reused, first, second);
    }
    return r;
}
