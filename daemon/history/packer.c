#include "packer.h"

#include "block_reader.h"
#include "table.h"

enum {
    LEVEL = 9,
    MAX_PROGRAMS = 256,      /* the rest share their blocks */
    SHARD_SAMPLES = 1 << 17, /* a program with more has several blocks, with its processes dealt out among them */
};

typedef struct {
    Archive *archive;
    GArray *blocks; /* of one boot and kind */
    ZSTD_DCtx *decompressor;
    Table n_samples; /* by program */
    Table writers;   /* by program and shard */
    GPtrArray *all_writers;
} Packer;

static uint64_t key_of(const Packer *packer, const Origin *origin) {
    uint64_t key = origin->program ? 1 + g_str_hash(origin->program->path) : 0;

    return packer->n_samples.n_entries < MAX_PROGRAMS || table_find(&packer->n_samples, key) ? key : 0;
}

static void count_samples(Packer *packer, const Segment *segment) {
    g_autofree uint32_t *counts = g_new0(uint32_t, segment->n_origins);

    for (uint32_t i = 0; i < segment->n_samples; i++)
        counts[segment->samples[i].origin]++;
    for (uint32_t i = 0; i < segment->n_origins; i++)
        *(uint64_t *)table_add(&packer->n_samples, key_of(packer, segment->origins[i])) += counts[i];
}

static BlockWriter *find_writer(Packer *packer, const Origin *origin) {
    uint64_t key = key_of(packer, origin);
    uint64_t n_shards = 1 + *(uint64_t *)table_add(&packer->n_samples, key) / SHARD_SAMPLES;
    BlockWriter **writer = table_add(&packer->writers, table_mix(key, table_mix(0, origin->pid) % n_shards));

    if (!*writer)
        g_ptr_array_add(packer->all_writers, *writer = block_writer_new(true));
    return *writer;
}

static void deal_out(Packer *packer, const Segment *segment) {
    g_autofree BlockWriter **writers = g_new(BlockWriter *, segment->n_origins);

    for (uint32_t i = 0; i < segment->n_origins; i++)
        writers[i] = find_writer(packer, segment->origins[i]);
    for (const Sample *sample = segment->samples; sample < segment->samples + segment->n_samples; sample++)
        block_writer_add(writers[sample->origin], segment, sample);
    for (guint i = 0; i < packer->all_writers->len; i++)
        block_writer_leave(packer->all_writers->pdata[i]);
}

/* A damaged block is dropped from the list, and so stays in the file as it is. */
static void read_all(Packer *packer, void (*use)(Packer *, const Segment *)) {
    for (guint i = 0; i < packer->blocks->len;) {
        g_autoptr(GPtrArray) pieces = archive_load_pieces(packer->archive, g_array_index(packer->blocks, int64_t, i));
        g_autoptr(Segment) segment = NULL;

        if (block_read(pieces, NULL, packer->decompressor, &segment) < 0) {
            g_array_remove_index(packer->blocks, i);
        } else {
            use(packer, segment);
            i++;
        }
    }
}

static void pack_kind(Archive *archive, int64_t boot, const char *kind, int64_t after_block) {
    g_autoptr(sqlite3_stmt) rows =
        archive_query(archive, "SELECT id FROM blocks WHERE id > ? AND +boot = ? AND +kind = ? ORDER BY id", "iit",
                      after_block, boot, kind);
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GPtrArray) writers = g_ptr_array_new_with_free_func((GDestroyNotify)block_writer_free);
    g_autoptr(ZSTD_DCtx) decompressor = ZSTD_createDCtx();
    Packer packer = {archive, blocks, decompressor, TABLE_OF(uint64_t), TABLE_OF(BlockWriter *), writers};

    while (archive_next(archive, rows))
        g_array_append_vals(blocks, &(int64_t){sqlite3_column_int64(rows, 0)}, 1);
    read_all(&packer, count_samples);
    read_all(&packer, deal_out);
    for (guint i = 0; i < blocks->len; i++)
        archive_delete_block(archive, g_array_index(blocks, int64_t, i));
    for (guint i = 0; i < writers->len; i++)
        if (block_writer_summary(writers->pdata[i])->n_samples)
            archive_add_piece(archive, 0, boot, kind, writers->pdata[i], LEVEL);
    table_clear(&packer.n_samples, NULL);
    table_clear(&packer.writers, NULL);
}

void packer_run(Archive *archive) {
    int64_t after_block = archive_run(archive, "SELECT max(last_block) FROM batches", "");
    /* Another boot begins only once the blocks of the one before are packed. */
    int64_t boot = archive_run(archive, "SELECT boot FROM blocks WHERE id > ?", "i", after_block);
    g_autoptr(sqlite3_stmt) rows =
        archive_query(archive, "SELECT DISTINCT +kind FROM blocks WHERE id > ?", "i", after_block);
    g_autoptr(GPtrArray) kinds = g_ptr_array_new_with_free_func(g_free);

    while (archive_next(archive, rows))
        g_ptr_array_add(kinds, g_strdup((const char *)sqlite3_column_text(rows, 0)));
    if (!kinds->len)
        return;
    archive_run(archive, "BEGIN", "");
    for (guint i = 0; i < kinds->len; i++)
        pack_kind(archive, boot, kinds->pdata[i], after_block);
    archive_run(archive, "INSERT INTO batches SELECT NULL, ?, max(last_ns), max(id) FROM blocks WHERE id > ?", "ii",
                boot, after_block);
    if (archive_finish(archive))
        archive_run(archive, "PRAGMA wal_checkpoint(TRUNCATE)", "");
}
