#include "retention.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

uint64_t retention_size_bytes(const char *path) {
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    struct stat status;
    uint64_t size_bytes = stat(path, &status) < 0 ? 0 : status.st_size;

    return size_bytes + (stat(log, &status) < 0 ? 0 : status.st_size);
}

static uint64_t free_bytes(const char *path) {
    struct statvfs disk;

    return statvfs(path, &disk) < 0 ? UINT64_MAX : disk.f_bavail * disk.f_frsize;
}

static bool drop_oldest(Archive *archive) {
    g_autoptr(sqlite3_stmt) batch =
        archive_query(archive, "SELECT id, boot, last_ns, last_block FROM batches ORDER BY id", "");

    if (!archive_next(archive, batch))
        return false;
    int64_t id = sqlite3_column_int64(batch, 0), boot = sqlite3_column_int64(batch, 1),
            last_ns = sqlite3_column_int64(batch, 2), last_block = sqlite3_column_int64(batch, 3);
    sqlite3_reset(batch);
    archive_run(archive, "BEGIN", "");
    for (int64_t block; (block = archive_run(archive, "SELECT min(id) FROM blocks WHERE id <= ?", "i", last_block));)
        archive_delete_block(archive, block);
    archive_run(archive, "DELETE FROM batches WHERE id = ?", "i", id);
    archive_run(archive, "DELETE FROM runs WHERE boot < ?1 OR (boot = ?1 AND last_ns <= ?2)", "ii", boot, last_ns);
    archive_run(archive, "UPDATE runs SET first_ns = max(first_ns, ?2 + 1) WHERE boot = ?1", "ii", boot, last_ns);
    archive_run(archive, "DELETE FROM boots WHERE id < ?", "i", boot);
    return archive_finish(archive);
}

/* Age goes by the time since boot. An earlier boot's is judged by the clock as it first stood, so setting it loses
 * nothing. */
static bool has_expired(Archive *archive, int64_t boot, uint64_t age_ns) {
    return archive_run(
        archive,
        "SELECT 1 FROM batches JOIN boots AS its ON its.id = boot JOIN boots AS this ON this.id = ?1 "
        "WHERE last_ns + iif(boot = ?1, 0, its.offset_ns - min(this.offset_ns, this.first_offset_ns)) < ?2",
        "ii", boot, (int64_t)(clock_now_ns() - age_ns));
}

static uint64_t settle(Archive *archive) {
    archive_run(archive, "PRAGMA wal_checkpoint(TRUNCATE)", "");
    /* A long query can keep the file from shrinking for now. */
    return archive_run(archive, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", "");
}

bool retention_apply(Archive *archive, const char *path, int64_t boot, Limits limits) {
    uint64_t size_bytes = retention_size_bytes(path);
    uint64_t lacking_bytes = limits.min_free_bytes - MIN(free_bytes(path), limits.min_free_bytes);
    bool can_help = lacking_bytes && lacking_bytes <= size_bytes / 2;
    uint64_t max_bytes = MIN(limits.size_bytes, can_help ? size_bytes - lacking_bytes : UINT64_MAX);

    while (has_expired(archive, boot, limits.age_ns) && drop_oldest(archive))
        settle(archive);
    while (size_bytes > max_bytes && settle(archive) > max_bytes && drop_oldest(archive))
        continue;
    return !lacking_bytes || free_bytes(path) >= limits.min_free_bytes;
}
