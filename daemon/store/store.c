#include "store.h"

#include "clock.h"
#include "lock.h"

/* Samples expire by the segment, so even a quiet one must end. */
#define MAX_SEGMENT_NS (300 * NS_PER_SECOND)

struct Store {
    GMutex lock;
    GQueue segments;
    size_t limit_bytes;
    StoreState state;
    Counters *counters;
};

Store *store_new(size_t limit_bytes, Counters *counters) {
    Store *store = g_new(Store, 1);

    *store = (Store){.limit_bytes = limit_bytes, .state.since_ns = clock_now_ns(), .counters = counters};
    g_mutex_init(&store->lock);
    return store;
}

void store_free(Store *store) {
    if (!store)
        return;
    g_queue_clear_full(&store->segments, (GDestroyNotify)segment_unref);
    g_mutex_clear(&store->lock);
    g_free(store);
}

static void drop_oldest(Store *store, Counter counter) {
    Segment *segment = g_queue_pop_head(&store->segments);

    counters_add(store->counters, counter, segment->n_samples);
    store->state.since_ns = MAX(store->state.since_ns, segment->last_ns + 1);
    store->state.size_bytes -= segment->size_bytes;
    segment_unref(segment);
}

void store_add(Store *store, Sample sample, Origin *origin, const Stack *stack) {
    LOCK_SCOPE(&store->lock);
    Segment *segment = g_queue_peek_tail(&store->segments);

    if (!segment || !segment_has_room(segment, stack) || sample.time_ns > segment->first_ns + MAX_SEGMENT_NS) {
        if (segment)
            segment_seal(segment);
        segment = segment_new();
        g_queue_push_tail(&store->segments, segment);
    }
    store->state.size_bytes -= segment->size_bytes;
    segment_add(segment, sample, origin, stack);
    store->state.size_bytes += segment->size_bytes;
    while (store->state.size_bytes > store->limit_bytes && store->segments.length > 1)
        drop_oldest(store, COUNTER_SAMPLES_EVICTED);
}

void store_expire(Store *store, uint64_t before_ns) {
    LOCK_SCOPE(&store->lock);

    for (const Segment *oldest; (oldest = g_queue_peek_head(&store->segments)) && oldest->last_ns < before_ns;)
        drop_oldest(store, COUNTER_SAMPLES_EXPIRED);
}

StoreState store_state(Store *store) {
    LOCK_SCOPE(&store->lock);

    return store->state;
}

/* A segment as far as it had grown when a visit began. */
typedef struct {
    Segment *segment;
    uint32_t n_samples;
    uint32_t n_origins;
} Span;

static void clear_span(void *span) {
    segment_unref(((Span *)span)->segment);
}

static GArray *take_spans(Store *store, const Query *query) {
    LOCK_SCOPE(&store->lock);
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));

    g_array_set_clear_func(spans, clear_span);
    for (const GList *link = store->segments.head; link; link = link->next) {
        Segment *segment = link->data;

        if (segment->last_ns >= query->since_ns && segment->first_ns < query->until_ns)
            g_array_append_vals(spans, &(Span){segment_ref(segment), segment->n_samples, segment->n_origins}, 1);
    }
    return spans;
}

void store_visit(Store *store, const Query *query, void (*visit)(void *context, const Segment *, const Sample *),
                 void *context) {
    g_autoptr(GArray) spans = take_spans(store, query);

    for (guint i = 0; i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i);
        const Segment *segment = span->segment;
        g_autofree bool *selected = g_new(bool, span->n_origins);

        for (uint32_t origin = 0; origin < span->n_origins; origin++)
            selected[origin] = selector_matches(&query->selector, segment->origins[origin]);
        for (const Sample *sample = segment->samples; sample < segment->samples + span->n_samples; sample++)
            if (selected[sample->origin] && sample->time_ns >= query->since_ns && sample->time_ns < query->until_ns &&
                (!query->times || table_find(query->times, sample->time_ns)))
                visit(context, segment, sample);
    }
}
