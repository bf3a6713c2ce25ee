#include "retrieval.h"

#define XXH_INLINE_ALL
#include <errno.h>
#include <xxhash.h>

#include "block_reader.h"
#include "sorted.h"

enum {
    BLOCKS_AHEAD = 2
};

/* A block that is to be read. */
typedef struct {
    int64_t id;
    uint32_t likeness; /* the same for blocks of the same processes */
    Span span;
} Item;

/* One thread reads the next blocks while another visits. */
typedef struct {
    Archive *archive;
    const Selector *selector;
    GArray *items;
    GAsyncQueue *read;    /* of items */
    GAsyncQueue *permits; /* to read one more */
    atomic_bool is_cancelled;
    int n_damaged;
} Reading;

static bool may_have_pids(const Selector *selector, const uint8_t *filter) {
    for (size_t i = 0; i < selector->n_pids; i++)
        if (pid_filter_has(filter, selector->pids[i]))
            return true;
    return !selector->n_pids;
}

static void list_boot(Reading *reading, const char *kind, int64_t boot, Span span) {
    g_autoptr(sqlite3_stmt) rows = archive_query(
        reading->archive, "SELECT id, pids FROM blocks WHERE kind = ? AND boot = ? AND last_ns >= ? AND first_ns < ?",
        "tiii", kind, boot, span.since_ns, span.until_ns);

    while (archive_next(reading->archive, rows)) {
        const uint8_t *filter = sqlite3_column_blob(rows, 1);
        bool has_filter = filter && sqlite3_column_bytes(rows, 1) == PID_FILTER_BYTES;

        if (!has_filter || may_have_pids(reading->selector, filter))
            g_array_append_vals(
                reading->items,
                &(Item){sqlite3_column_int64(rows, 0), has_filter ? XXH32(filter, PID_FILTER_BYTES, 0) : 0, span}, 1);
    }
}

static void list_blocks(Reading *reading, const char *kind, const Query *query, Present present) {
    g_autoptr(sqlite3_stmt) boots =
        archive_query(reading->archive, "SELECT id, offset_ns, uuid = ? FROM boots", "t", present.id);

    while (archive_next(reading->archive, boots)) {
        bool is_present = sqlite3_column_int(boots, 2);
        int64_t offset_ns = is_present ? query->offset_ns : sqlite3_column_int64(boots, 1);

        list_boot(
            reading, kind, sqlite3_column_int64(boots, 0),
            (Span){.offset_ns = offset_ns,
                   .since_ns = MIN(query_since_ns(query, offset_ns), INT64_MAX),
                   .until_ns = MIN(query_until_ns(query, offset_ns), is_present ? present.before_ns : INT64_MAX)});
    }
}

/* Blocks that are alike have the same stacks. One after another, they find them in the processor's cache, and add up.
 */
static int compare_items(const void *a, const void *b) {
    return SORTED_COMPARE(((const Item *)a)->likeness, ((const Item *)b)->likeness);
}

static void *read_blocks(void *data) {
    g_autoptr(ZSTD_DCtx) decompressor = ZSTD_createDCtx();
    Reading *reading = data;

    for (guint i = 0; i < reading->items->len; i++) {
        Item *item = &g_array_index(reading->items, Item, i);

        g_async_queue_pop(reading->permits);
        g_autoptr(GPtrArray) pieces = reading->is_cancelled ? NULL : archive_load_pieces(reading->archive, item->id);
        reading->n_damaged +=
            pieces && block_read(pieces, reading->selector, decompressor, &item->span.segment) == -EBADMSG;
        g_async_queue_push(reading->read, item);
    }
    return NULL;
}

static int visit_next(Reading *reading, const Query *query, Visitor visitor) {
    Span span = ((Item *)g_async_queue_pop(reading->read))->span;
    g_autoptr(Segment) segment = span.segment;

    g_async_queue_push(reading->permits, reading);
    if (!segment || reading->is_cancelled)
        return 0;
    span.n_samples = segment->n_samples;
    span.n_nodes = segment->n_nodes;
    span.n_origins = segment->n_origins;
    return span_visit(span, query, visitor);
}

int retrieval_visit(Archive *archive, const char *kind, const Query *query, Present present, Visitor visitor) {
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(Item));
    g_autoptr(GAsyncQueue) read = g_async_queue_new();
    g_autoptr(GAsyncQueue) permits = g_async_queue_new();
    Reading reading = {archive, &query->selector, items, read, permits};
    int result = 0;

    list_blocks(&reading, kind, query, present);
    g_array_sort(items, compare_items);
    for (int i = 0; i < BLOCKS_AHEAD; i++)
        g_async_queue_push(permits, &reading);
    GThread *reader = items->len ? g_thread_try_new("reader", read_blocks, &reading, NULL) : NULL;
    if (!reader)
        return items->len ? -EAGAIN : 0;
    for (guint i = 0; i < items->len; i++) {
        int r = visit_next(&reading, query, visitor);

        result = MIN(result, r);
        reading.is_cancelled = result < 0;
    }
    g_thread_join(reader);
    return result < 0 ? result : reading.n_damaged;
}

void retrieval_list_runs(Archive *archive, const char *boot_id, int64_t offset_ns, GArray *intervals) {
    g_autoptr(sqlite3_stmt) rows =
        archive_query(archive,
                      "SELECT first_ns + iif(uuid = ?1, ?2, offset_ns), last_ns + iif(uuid = ?1, ?2, offset_ns) "
                      "FROM runs JOIN boots ON boots.id = boot",
                      "ti", boot_id, offset_ns);

    while (archive_next(archive, rows))
        g_array_append_vals(intervals, &(Interval){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)}, 1);
}
