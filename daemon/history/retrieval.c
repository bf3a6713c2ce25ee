#include "retrieval.h"

#include <errno.h>

#include "block_reader.h"

typedef struct {
    Archive *archive;
    const char *kind;
    const Query *query;
    Visitor visitor;
    ZSTD_DCtx *decompressor;
    int n_damaged;
} Retrieval;

static bool may_have_pids(const Selector *selector, const uint8_t *filter, size_t filter_bytes) {
    for (size_t i = 0; i < selector->n_pids && filter_bytes == PID_FILTER_BYTES; i++)
        if (pid_filter_has(filter, selector->pids[i]))
            return true;
    return !selector->n_pids || filter_bytes != PID_FILTER_BYTES;
}

static int visit_block(Retrieval *retrieval, int64_t block, Span span) {
    g_autoptr(GPtrArray) pieces = archive_load_pieces(retrieval->archive, block);
    g_autoptr(Segment) segment = NULL;

    int r = block_read(pieces, &retrieval->query->selector, retrieval->decompressor, &segment);
    retrieval->n_damaged += r == -EBADMSG;
    if (r < 0)
        return 0;
    span.segment = segment;
    span.n_samples = segment->n_samples;
    span.n_nodes = segment->n_nodes;
    span.n_origins = segment->n_origins;
    return span_visit(span, retrieval->query, retrieval->visitor);
}

static int visit_boot(Retrieval *retrieval, int64_t boot, int64_t offset_ns, uint64_t before_ns) {
    const Query *query = retrieval->query;
    Span span = {.offset_ns = offset_ns,
                 .since_ns = MIN(query_since_ns(query, offset_ns), INT64_MAX),
                 .until_ns = MIN(query_until_ns(query, offset_ns), before_ns)};
    g_autoptr(sqlite3_stmt) rows = archive_query(
        retrieval->archive, "SELECT id, pids FROM blocks WHERE kind = ? AND boot = ? AND last_ns >= ? AND first_ns < ?",
        "tiii", retrieval->kind, boot, span.since_ns, span.until_ns);
    int r = 0;

    while (r >= 0 && archive_next(retrieval->archive, rows)) {
        const uint8_t *filter = sqlite3_column_blob(rows, 1);

        if (may_have_pids(&query->selector, filter, sqlite3_column_bytes(rows, 1)))
            r = visit_block(retrieval, sqlite3_column_int64(rows, 0), span);
    }
    return r;
}

int retrieval_visit(Archive *archive, const char *kind, const Query *query, Present present, Visitor visitor) {
    g_autoptr(ZSTD_DCtx) decompressor = ZSTD_createDCtx();
    Retrieval retrieval = {archive, kind, query, visitor, decompressor};
    g_autoptr(sqlite3_stmt) boots =
        archive_query(archive, "SELECT id, offset_ns, uuid = ? FROM boots", "t", present.id);
    int r = 0;

    while (r >= 0 && archive_next(archive, boots)) {
        bool is_present = sqlite3_column_int(boots, 2);

        r = visit_boot(&retrieval, sqlite3_column_int64(boots, 0),
                       is_present ? query->offset_ns : sqlite3_column_int64(boots, 1),
                       is_present ? present.before_ns : INT64_MAX);
    }
    return r < 0 ? r : retrieval.n_damaged;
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
