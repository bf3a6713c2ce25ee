#include "store.h"

#include "clock.h"
#include "lock.h"
#include "rounding.h"

/* Samples expire by the segment, so even a quiet one must end. */
#define MAX_SEGMENT_NS (300 * NS_PER_SECOND)

/* Each segment defines its stacks anew, so it must be large beside what the machine's CPUs keep running. */
enum {
    MIN_SEGMENT_BYTES = 2 << 20,
    SEGMENT_BYTES_A_CPU = 512 << 10,
    MAX_SEGMENT_BYTES = 64 << 20,
};

struct Store {
    GMutex lock;
    GQueue segments;
    GQueue held;
    Stack *stack; /* for those that are held */
    StorePrecision precision;
    uint64_t n_added;
    size_t limit_bytes;
    size_t segment_bytes;
    StoreState state;
    Counters *counters;
};

Store *store_new(StorePrecision precision, Counters *counters) {
    Store *store = g_new(Store, 1);

    *store = (Store){.precision = precision,
                     .limit_bytes = SIZE_MAX,
                     .segment_bytes = MIN_SEGMENT_BYTES,
                     .state.since_ns = precision == STORE_EXACT ? 0 : clock_now_ns() / TIME_STEP_NS * TIME_STEP_NS,
                     .counters = counters};
    g_mutex_init(&store->lock);
    return store;
}

void store_free(Store *store) {
    if (!store)
        return;
    g_queue_clear_full(&store->segments, (GDestroyNotify)segment_unref);
    stack_free(store->stack);
    g_mutex_clear(&store->lock);
    g_free(store);
}

void store_set_limit(Store *store, size_t limit_bytes, size_t n_cpus) {
    LOCK_SCOPE(&store->lock);

    store->limit_bytes = limit_bytes;
    store->segment_bytes =
        MIN(MIN(MIN_SEGMENT_BYTES + n_cpus * SEGMENT_BYTES_A_CPU, MAX_SEGMENT_BYTES), limit_bytes / 2);
}

static void drop_oldest(Store *store, Counter counter) {
    Segment *segment = g_queue_pop_head(&store->segments);

    counters_add(store->counters, counter, segment->n_samples);
    store->state.since_ns = MAX(store->state.since_ns, segment->last_ns + 1);
    store->state.size_bytes -= segment->size_bytes;
    segment_unref(segment);
}

static void add(Store *store, Sample sample, Origin *origin, const Stack *stack) {
    Segment *segment = g_queue_peek_tail(&store->segments);

    if (!segment || !segment_has_room(segment) || sample.time_ns > segment->first_ns + MAX_SEGMENT_NS) {
        if (segment)
            segment_seal(segment);
        segment = segment_new(store->segment_bytes);
        segment->n_before = store->n_added;
        g_queue_push_tail(&store->segments, segment);
    }
    store->n_added++;
    if (store->precision == STORE_ROUNDS_ALL)
        rounding_apply(&sample, table_mix(table_mix(0, sample.time_ns), store->n_added) >> 32);
    if (store->precision != STORE_EXACT)
        sample.time_ns -= sample.time_ns % TIME_STEP_NS;
    store->state.size_bytes -= segment->size_bytes;
    segment_add(segment, sample, origin, stack);
    store->state.size_bytes += segment->size_bytes;
    while (store->state.size_bytes > store->limit_bytes && store->segments.length > 1)
        drop_oldest(store, COUNTER_SAMPLES_EVICTED);
}

void store_add(Store *store, Sample sample, Origin *origin, const Stack *stack) {
    LOCK_SCOPE(&store->lock);

    add(store, sample, origin, stack);
}

static void add_held(Store *to, Store *from, const Held *held) {
    from->stack = from->stack ? from->stack : stack_new();
    held_copy_stack(held, from->stack);
    add(to, held->sample, held->origin, from->stack);
}

static void settle(Store *store, Held *held) {
    g_queue_unlink(&store->held, &held->link);
    add_held(store, store, held);
    held_free(held);
}

void store_hold(Store *store, Held **held, Sample sample, Origin *origin, const Stack *stack) {
    LOCK_SCOPE(&store->lock);

    if (*held && held_is_same(*held, origin, stack) && held_prolong(*held, sample))
        return;
    if (*held)
        settle(store, *held);
    *held = held_new(sample, origin, stack);
    g_queue_push_tail_link(&store->held, &(*held)->link);
}

bool store_prolong(Store *store, Held *held, Sample sample) {
    LOCK_SCOPE(&store->lock);

    return held && held_prolong(held, sample);
}

void store_settle(Store *store, Held **held) {
    if (!*held)
        return;
    LOCK_SCOPE(&store->lock);
    settle(store, g_steal_pointer(held));
}

Store *store_split(Store *store) {
    Store *settled = store_new(store->precision, store->counters);
    LOCK_SCOPE(&store->lock);

    settled->segments = store->segments;
    g_queue_init(&store->segments);
    store->state.size_bytes = 0;
    return settled;
}

void store_expire(Store *store, uint64_t before_ns, uint64_t end) {
    LOCK_SCOPE(&store->lock);

    for (const Segment *oldest; (oldest = g_queue_peek_head(&store->segments)) && oldest->last_ns < before_ns &&
                                oldest->n_before + oldest->n_samples <= end;)
        drop_oldest(store, COUNTER_SAMPLES_EXPIRED);
}

StoreState store_state(Store *store) {
    LOCK_SCOPE(&store->lock);

    return store->state;
}

static void clear_span(void *span) {
    segment_unref(((Span *)span)->segment);
}

static void append_spans(GArray *spans, const Store *store, uint64_t number, Span like) {
    for (const GList *link = store->segments.head; link; link = link->next) {
        Segment *segment = link->data;
        if (segment->n_before + segment->n_samples <= number || segment->last_ns < like.since_ns ||
            segment->first_ns >= like.until_ns)
            continue;
        like.segment = segment_ref(segment);
        like.n_samples = segment->n_samples;
        like.n_nodes = segment->n_nodes;
        like.n_origins = segment->n_origins;
        g_array_append_val(spans, like);
    }
}

static GArray *take_spans(Store *store, uint64_t number, uint64_t since_ns, uint64_t until_ns) {
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));

    g_array_set_clear_func(spans, clear_span);
    append_spans(spans, store, number, (Span){.since_ns = since_ns, .until_ns = until_ns});
    if (!store->held.length)
        return spans;
    Store *moment = store_new(store->precision, store->counters);
    for (const GList *link = store->held.head; link; link = link->next)
        add_held(moment, store, link->data);
    append_spans(spans, moment, 0, (Span){.since_ns = since_ns, .until_ns = until_ns, .is_held = true});
    store_free(moment);
    return spans;
}

int store_visit(Store *store, const Query *query, Visitor visitor, uint64_t *ret_since_ns) {
    int r = 0;

    g_mutex_lock(&store->lock);
    *ret_since_ns = store->state.since_ns;
    g_autoptr(GArray) spans = take_spans(store, 0, MAX(query_since_ns(query, query->offset_ns), *ret_since_ns),
                                         query_until_ns(query, query->offset_ns));
    g_mutex_unlock(&store->lock);
    for (guint i = 0; i < spans->len && r >= 0; i++) {
        g_array_index(spans, Span, i).offset_ns = query->offset_ns;
        r = span_visit(g_array_index(spans, Span, i), query, visitor);
    }
    return r;
}

GArray *store_take_from(Store *store, uint64_t number) {
    LOCK_SCOPE(&store->lock);

    return take_spans(store, number, 0, UINT64_MAX);
}
