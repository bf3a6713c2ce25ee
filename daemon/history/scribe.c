#include "scribe.h"

#include <stdio.h>
#include <sys/file.h>

#include "amendment.h"
#include "descriptor.h"
#include "kind.h"
#include "log.h"
#include "packer.h"

#define MAX_BATCH_NS (600 * NS_PER_SECOND)
#define DOUBLED_NS (65 * NS_PER_SECOND) /* most questions are about the last minute, and memory answers fastest */

enum {
    LEVEL = 1,
    MAX_BATCH_ENTRIES =
        MAX_BLOCK_ENTRIES / 2 - 1, /* samples or nodes: with a further segment, they still fit into a block */
    SEGMENT_BYTES_A_NODE = 8, /* a batch may have the nodes of some six segments, and packing takes 50 bytes for each */
    BATCHES_A_LIMIT = 8,      /* at least, so that the oldest is a small part to give up */
    MAX_PIECES = 1 << 15,
};

/* How far a store has been written. */
typedef struct {
    uint64_t n_written;
    Segment *segment; /* that the open block is of */
    BlockWriter *writer;
    Amendment open; /* that block, and what it has so far */
} Pen;

typedef struct {
    uint64_t since_ns;
    uint64_t n_samples;
    uint64_t n_nodes;
    uint64_t first_size_bytes;
    bool is_full;
} Batch;

struct Scribe {
    char *directory, *path, *boot_id;
    Store *const *stores;
    int lock_fd;
    Archive archive;
    bool is_foreign; /* another daemon's, or a newer release's */
    int64_t boot;    /* 0 until the archive is open */
    int64_t run;
    uint64_t run_since_ns;
    Batch batch;
    Pen pens[N_KINDS];
    GArray *amendments; /* of the batch's closed blocks */
    GArray *drafts;     /* the blocks of samples that are still held, which each write replaces */
};

Scribe *scribe_new(const char *directory, const char *boot_id, Store *const *stores) {
    Scribe scribe = {g_strdup(directory),
                     g_build_filename(directory, ARCHIVE_NAME, NULL),
                     g_strdup(boot_id),
                     stores,
                     -1,
                     .run_since_ns = store_state(stores[KIND_CPU]).since_ns,
                     .amendments = g_array_new(FALSE, FALSE, sizeof(Amendment)),
                     .drafts = g_array_new(FALSE, FALSE, sizeof(int64_t))};

    return g_memdup2(&scribe, sizeof scribe);
}

static void lift(Scribe *scribe, Pen *pen) {
    if (pen->open.n_promised)
        g_array_append_val(scribe->amendments, pen->open);
    block_writer_free(pen->writer);
    segment_unref(pen->segment);
    *pen = (Pen){pen->n_written};
}

static void lift_all(Scribe *scribe) {
    for (int kind = 0; kind < N_KINDS; kind++)
        lift(scribe, &scribe->pens[kind]);
}

static void close_archive(Scribe *scribe) {
    lift_all(scribe);
    g_array_set_size(scribe->amendments, 0);
    archive_close(&scribe->archive);
    descriptor_close(&scribe->lock_fd);
    scribe->boot = 0;
}

void scribe_free(Scribe *scribe) {
    if (!scribe)
        return;
    close_archive(scribe);
    g_array_unref(scribe->amendments);
    g_array_unref(scribe->drafts);
    g_free(scribe->directory);
    g_free(scribe->path);
    g_free(scribe->boot_id);
    g_free(scribe);
}

bool scribe_has_archive(const Scribe *scribe) {
    return !scribe->is_foreign && retention_size_bytes(scribe->path);
}

void scribe_set_aside(Scribe *scribe) {
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%Y%m%dT%H%M%S.%f");

    if (scribe->archive.db)
        sqlite3_db_config(scribe->archive.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    close_archive(scribe);
    for (const char *const *ending = (const char *[]){"-shm", "-wal", "", NULL}; *ending; ending++) {
        g_autofree char *from = g_strconcat(scribe->path, *ending, NULL);
        g_autofree char *to = g_strconcat(scribe->path, ".damaged-", time, *ending, NULL);

        if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0 && !**ending)
            log_warning("the history is damaged, so it has been set aside as %s and a new one begun", to);
    }
    g_array_set_size(scribe->drafts, 0);
    /* The new one gets all that is still in memory. */
    scribe->run = 0;
    scribe->run_since_ns = store_state(scribe->stores[KIND_CPU]).since_ns;
    for (int kind = 0; kind < N_KINDS; kind++)
        scribe->pens[kind].n_written = 0;
}

static void delete_drafts(Scribe *scribe) {
    for (guint i = 0; i < scribe->drafts->len; i++)
        archive_delete_block(&scribe->archive, g_array_index(scribe->drafts, int64_t, i));
}

static void amend(Scribe *scribe) {
    for (guint i = 0; i < scribe->amendments->len; i++) {
        const Amendment *amendment = &g_array_index(scribe->amendments, Amendment, i);

        amendment_apply(amendment, scribe->stores[amendment->kind->id], &scribe->archive, scribe->boot, LEVEL);
    }
    g_array_set_size(scribe->amendments, 0);
}

/* The drafts of a daemon that has ended are packed like any other block. */
static void pack(Scribe *scribe, bool is_last) {
    lift_all(scribe);
    amend(scribe);
    if (!is_last)
        delete_drafts(scribe);
    if (!scribe->archive.error)
        g_array_set_size(scribe->drafts, 0);
    packer_run(&scribe->archive);
    scribe->batch = (Batch){clock_now_ns(), .first_size_bytes = retention_size_bytes(scribe->path)};
}

static const char *open_archive(Scribe *scribe) {
    Archive *archive = &scribe->archive;

    if (g_mkdir_with_parents(scribe->directory, 0700) < 0 ||
        (scribe->lock_fd = open(scribe->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return g_strerror(errno);
    scribe->is_foreign = flock(scribe->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    if (scribe->is_foreign)
        return "another profd is using it (give each its own --state-dir)";
    *archive = archive_open_to_write(scribe->path);
    scribe->is_foreign = archive->error == ARCHIVE_TOO_NEW;
    pack(scribe, false);
    archive_run(archive, "INSERT INTO boots SELECT NULL, ?1, ?2, ?2 WHERE ?1 NOT IN (SELECT uuid FROM boots)", "ti",
                scribe->boot_id, clock_steady_offset_ns());
    scribe->boot = archive_run(archive, "SELECT id FROM boots WHERE uuid = ?", "t", scribe->boot_id);
    return NULL;
}

static void write_span(Scribe *scribe, const Kind *kind, const Span *span) {
    Pen *pen = &scribe->pens[kind->id];
    Segment *segment = span->segment;
    uint64_t first = MAX(pen->n_written, segment->n_before);

    if (pen->segment != segment || block_writer_summary(pen->writer)->n_pieces == MAX_PIECES) {
        lift(scribe, pen);
        *pen = (Pen){pen->n_written, segment_ref(segment), block_writer_new(false), {kind, .first = first}};
    }
    amendment_extend(&pen->open, span);
    BlockSummary before = *block_writer_summary(pen->writer);
    for (uint64_t i = first - segment->n_before; i < span->n_samples; i++)
        block_writer_add(pen->writer, segment, &segment->samples[i]);
    pen->open.block =
        archive_add_piece(&scribe->archive, pen->open.block, scribe->boot, kind->name, pen->writer, LEVEL);
    scribe->batch.n_samples += block_writer_summary(pen->writer)->n_samples - before.n_samples;
    scribe->batch.n_nodes += block_writer_summary(pen->writer)->n_nodes - before.n_nodes;
    scribe->batch.is_full |=
        MAX(scribe->batch.n_samples, scribe->batch.n_nodes) > MAX_BATCH_ENTRIES ||
        (!kind->is_timeline && scribe->batch.n_nodes > segment->limit_bytes / SEGMENT_BYTES_A_NODE);
}

static void write_draft(Scribe *scribe, const Kind *kind, const Span *span, GArray *drafts) {
    BlockWriter *writer = block_writer_new(false);

    for (uint32_t i = 0; i < span->n_samples; i++)
        block_writer_add(writer, span->segment, &span->segment->samples[i]);
    int64_t block = archive_add_piece(&scribe->archive, 0, scribe->boot, kind->name, writer, LEVEL);
    g_array_append_val(drafts, block);
    block_writer_free(writer);
}

/* Returns how many of the store's samples will then have been written. */
static uint64_t write_kind(Scribe *scribe, const Kind *kind, GArray *drafts) {
    uint64_t n_written = scribe->pens[kind->id].n_written;
    g_autoptr(GArray) spans = store_take_from(scribe->stores[kind->id], n_written);

    for (guint i = 0; i < spans->len && !scribe->batch.is_full; i++) {
        const Span *span = &g_array_index(spans, Span, i);

        if (span->is_held) {
            write_draft(scribe, kind, span, drafts);
            continue;
        }
        /* Some have left memory unwritten, which is a gap. */
        if (span->segment->n_before > n_written && !kind->is_timeline) {
            scribe->run = 0;
            scribe->run_since_ns = MAX(scribe->run_since_ns, store_state(scribe->stores[kind->id]).since_ns);
        }
        write_span(scribe, kind, span);
        n_written = span->segment->n_before + span->n_samples;
    }
    return n_written;
}

static void write_all(Scribe *scribe, uint64_t until_ns) {
    Archive *archive = &scribe->archive;
    g_autoptr(GArray) drafts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    uint64_t n_written[N_KINDS];

    archive_run(archive, "BEGIN", "");
    delete_drafts(scribe);
    for (int kind = 0; kind < N_KINDS; kind++)
        n_written[kind] = write_kind(scribe, &KINDS[kind], drafts);
    archive_run(archive, "UPDATE boots SET offset_ns = ?2 WHERE id = ?1 AND offset_ns != ?2", "ii", scribe->boot,
                clock_steady_offset_ns());
    int64_t run = archive_run(archive, "UPDATE runs SET last_ns = max(last_ns, ?) WHERE id = ? RETURNING id", "ii",
                              until_ns, scribe->run);
    if (!run)
        run = archive_run(archive, "INSERT INTO runs VALUES (NULL, ?1, ?2, max(?2, ?3)) RETURNING id", "iii",
                          scribe->boot, scribe->run_since_ns, until_ns);
    if (!archive_finish(archive))
        return;
    g_array_append_vals(g_array_set_size(scribe->drafts, 0), drafts->data, drafts->len);
    scribe->run = run;
    scribe->run_since_ns = until_ns; /* of a further run, should this one expire whole */
    for (int kind = 0; kind < N_KINDS; kind++)
        scribe->pens[kind].n_written = n_written[kind];
}

static bool is_batch_full(const Scribe *scribe, Limits limits) {
    const Batch *batch = &scribe->batch;

    return batch->is_full || clock_now_ns() - batch->since_ns >= MIN(MAX_BATCH_NS, limits.age_ns / BATCHES_A_LIMIT) ||
           retention_size_bytes(scribe->path) >= batch->first_size_bytes + limits.size_bytes / BATCHES_A_LIMIT;
}

static char *try_to_write(Scribe *scribe, uint64_t until_ns, Limits limits, bool is_last) {
    Archive *archive = &scribe->archive;
    const char *fault = scribe->boot ? NULL : open_archive(scribe);

    if (fault)
        return g_strdup(fault);
    if (!retention_apply(archive, scribe->path, scribe->boot, limits) && !archive->error)
        return g_strdup_printf("the disk has less than %" G_GUINT64_FORMAT " MB free (see history.min_free_mb)",
                               limits.min_free_bytes >> 20);
    /* A batch that fills up leaves the rest for the next, and packing leaves the drafts. */
    for (bool has_more = true, has_packed = false; has_more && !archive->error; has_packed = true) {
        write_all(scribe, until_ns);
        has_more = scribe->batch.is_full;
        if (!archive->error && (is_last || has_more || (!has_packed && is_batch_full(scribe, limits)))) {
            has_more |= !is_last && scribe->drafts->len;
            pack(scribe, is_last && !scribe->batch.is_full);
            retention_apply(archive, scribe->path, scribe->boot, limits);
            scribe->batch.first_size_bytes = retention_size_bytes(scribe->path);
        }
    }
    return archive->error ? g_strdup(archive_strerror(archive)) : NULL;
}

/* What is on disk need not stay in memory, unless its block is open or may yet be amended. */
static void free_written(const Scribe *scribe, uint64_t until_ns) {
    uint64_t ends[N_KINDS];

    for (int kind = 0; kind < N_KINDS; kind++)
        ends[kind] = scribe->pens[kind].segment ? scribe->pens[kind].open.first : scribe->pens[kind].n_written;
    for (guint i = 0; i < scribe->amendments->len; i++) {
        const Amendment *amendment = &g_array_index(scribe->amendments, Amendment, i);

        ends[amendment->kind->id] = MIN(ends[amendment->kind->id], amendment->first);
    }
    for (int kind = 0; kind < N_KINDS; kind++)
        store_expire(scribe->stores[kind], until_ns - MIN(DOUBLED_NS, until_ns), ends[kind]);
}

char *scribe_write(Scribe *scribe, uint64_t until_ns, Limits limits, bool is_last) {
    g_autofree char *fault = try_to_write(scribe, until_ns, limits, is_last);

    if (archive_is_damaged(&scribe->archive)) {
        scribe_set_aside(scribe);
        g_free(fault);
        fault = try_to_write(scribe, until_ns, limits, is_last);
    }
    if (!fault)
        free_written(scribe, until_ns);
    if (scribe->archive.error || !scribe->boot)
        close_archive(scribe);
    return fault ? g_strdup_printf("cannot write %s: %s", scribe->path, fault) : NULL;
}
