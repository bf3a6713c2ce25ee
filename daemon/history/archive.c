#include "archive.h"

#include <sys/stat.h>

#include "descriptor.h"

enum {
    APPLICATION_ID = 0x70726f66, /* "prof" */
    HEADER_VERSION = 60,         /* where the file's header has `user_version` and `application_id` */
    HEADER_APPLICATION = 68,
    PIECE_BITS = 16,
    BUSY_MS = 2000,
};

static const char SETTINGS[] =
    "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
    "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 0; PRAGMA cache_size = 64;";

static const char SCHEMA[] =
    "BEGIN;"
    "CREATE TABLE boots (id INTEGER PRIMARY KEY, uuid TEXT, offset_ns INTEGER, first_offset_ns INTEGER);"
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, boot INTEGER, first_ns INTEGER, last_ns INTEGER);"
    "CREATE TABLE batches (id INTEGER PRIMARY KEY, boot INTEGER, last_ns INTEGER, last_block INTEGER);"
    "CREATE TABLE blocks (id INTEGER PRIMARY KEY, boot INTEGER, kind TEXT, first_ns INTEGER, last_ns INTEGER, pids "
    "BLOB);"
    "CREATE INDEX blocks_by_time ON blocks (kind, boot, last_ns, first_ns);"
    "CREATE TABLE pieces (id INTEGER PRIMARY KEY, data BLOB);"
    "PRAGMA application_id = %d; PRAGMA user_version = %d;"
    "COMMIT;";

static bool check(Archive *archive, int result) {
    if (!archive->error && result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE) {
        archive->error = result & 0xff;
        archive->system_error = sqlite3_system_errno(archive->db);
    }
    return !archive->error;
}

static void run_script(Archive *archive, const char *sql) {
    if (!archive->error)
        check(archive, sqlite3_exec(archive->db, sql, NULL, NULL, NULL));
}

/* Even to open it for reading, SQLite makes files beside it. */
static bool says_newer(const char *path) {
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    uint32_t version, application;

    return descriptor_read(fd, HEADER_VERSION, &version, sizeof version) == 0 &&
           descriptor_read(fd, HEADER_APPLICATION, &application, sizeof application) == 0 &&
           GUINT32_FROM_BE(application) == APPLICATION_ID && GUINT32_FROM_BE(version) > ARCHIVE_VERSION;
}

/* Returns the version, which is 0 for an empty file. */
static int64_t open_and_check(Archive *archive, const char *name, int flags) {
    if (check(archive, sqlite3_open_v2(name, &archive->db, flags | SQLITE_OPEN_NOMUTEX, NULL))) {
        sqlite3_busy_timeout(archive->db, BUSY_MS);
        sqlite3_db_config(archive->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    }
    int64_t version = archive_run(archive, "PRAGMA user_version", "");
    bool is_ours = archive_run(archive, "PRAGMA application_id", "") == APPLICATION_ID;
    if (is_ours && version > ARCHIVE_VERSION)
        archive->error = ARCHIVE_TOO_NEW;
    else if ((!is_ours || version < 1) && archive_run(archive, "SELECT count(*) FROM sqlite_schema", ""))
        archive->error = SQLITE_NOTADB;
    return version;
}

Archive archive_open_to_write(const char *path) {
    Archive archive = {.error = says_newer(path) ? ARCHIVE_TOO_NEW : 0};

    /* SQLite would let everyone read it. The files beside it get its mode. */
    if (!archive.error && mknod(path, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        archive = (Archive){.error = SQLITE_CANTOPEN, .system_error = errno};
    int64_t version = archive.error ? 0 : open_and_check(&archive, path, SQLITE_OPEN_READWRITE);
    if (archive.error)
        return archive;
    sqlite3_db_config(archive.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    run_script(&archive, SETTINGS);
    if (!version) {
        g_autofree char *schema = g_strdup_printf(SCHEMA, APPLICATION_ID, ARCHIVE_VERSION);

        run_script(&archive, schema);
    }
    return archive;
}

Archive archive_open_to_read(const char *path) {
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    g_autofree char *frozen = g_strconcat("file:", escaped, "?immutable=1", NULL);
    Archive archive = {0};

    open_and_check(&archive, path, SQLITE_OPEN_READONLY);
    /* On a full or read-only disk it cannot make its log, without which nobody can be writing either. */
    if (archive.error && access(log, F_OK) < 0) {
        archive_close(&archive);
        open_and_check(&archive, frozen, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
    }
    run_script(&archive, "PRAGMA cache_size = 64; BEGIN");
    return archive;
}

void archive_close(Archive *archive) {
    g_clear_pointer(&archive->statements, g_hash_table_unref);
    sqlite3_close(archive->db);
    *archive = (Archive){0};
}

bool archive_is_damaged(const Archive *archive) {
    /* The statements are fixed, so a plain error means that a table is not what it should be. */
    return archive->error == SQLITE_CORRUPT || archive->error == SQLITE_NOTADB || archive->error == SQLITE_ERROR;
}

const char *archive_strerror(const Archive *archive) {
    if (archive->error == ARCHIVE_TOO_NEW)
        return "a newer release of profd has written it (upgrade, or move it away)";
    bool has_cause = archive->system_error && (archive->error == SQLITE_IOERR || archive->error == SQLITE_CANTOPEN);
    return has_cause ? g_strerror(archive->system_error) : sqlite3_errstr(archive->error);
}

static sqlite3_stmt *prepare(Archive *archive, const char *sql) {
    sqlite3_stmt *statement = NULL;

    if (!archive->error)
        check(archive, sqlite3_prepare_v2(archive->db, sql, -1, &statement, NULL));
    return statement;
}

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

/* Parsing would be most of what a small write costs. */
static sqlite3_stmt *prepare_once(Archive *archive, const char *sql) {
    if (archive->error)
        return NULL;
    if (!archive->statements)
        archive->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    sqlite3_stmt *statement = g_hash_table_lookup(archive->statements, sql);
    if (!statement && (statement = prepare(archive, sql)))
        g_hash_table_insert(archive->statements, (char *)sql, statement);
    return statement;
}

static sqlite3_stmt *bind_values(sqlite3_stmt *statement, const char *types, va_list values) {
    for (int i = 0; statement && types[i]; i++) {
        if (types[i] == 'i') {
            sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t));
        } else if (types[i] == 't') {
            sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
        } else {
            const void *bytes = va_arg(values, const void *);

            sqlite3_bind_blob64(statement, i + 1, bytes, va_arg(values, size_t), SQLITE_STATIC);
        }
    }
    return statement;
}

sqlite3_stmt *archive_query(Archive *archive, const char *sql, const char *types, ...) {
    va_list values;

    va_start(values, types);
    sqlite3_stmt *rows = bind_values(prepare(archive, sql), types, values);
    va_end(values);
    return rows;
}

bool archive_next(Archive *archive, sqlite3_stmt *rows) {
    int result = archive->error ? SQLITE_DONE : sqlite3_step(rows);

    return check(archive, result) && result == SQLITE_ROW;
}

int64_t archive_run(Archive *archive, const char *sql, const char *types, ...) {
    va_list values;

    va_start(values, types);
    sqlite3_stmt *rows = bind_values(prepare_once(archive, sql), types, values);
    va_end(values);
    int64_t value = archive_next(archive, rows) ? sqlite3_column_int64(rows, 0) : 0;
    sqlite3_reset(rows);
    return value;
}

bool archive_finish(Archive *archive) {
    archive_run(archive, "COMMIT", "");
    if (archive->error && archive->db)
        sqlite3_exec(archive->db, "ROLLBACK", NULL, NULL, NULL);
    return !archive->error;
}

int64_t archive_add_piece(Archive *archive, int64_t block, int64_t boot, const char *kind, BlockWriter *writer,
                          int level) {
    g_autoptr(GBytes) piece = block_writer_take_piece(writer, level);
    const BlockSummary *summary = block_writer_summary(writer);

    if (!block)
        block = 1 + archive_run(archive,
                                "SELECT max((SELECT ifnull(max(id), 0) FROM blocks), "
                                "(SELECT ifnull(max(last_block), 0) FROM batches))",
                                "");
    archive_run(archive, "REPLACE INTO blocks VALUES (?, ?, ?, ?, ?, ?)", "iitiib", block, boot, kind,
                summary->first_ns, summary->last_ns, summary->pids, sizeof summary->pids);
    archive_run(archive, "INSERT INTO pieces VALUES (?, ?)", "ib", block << PIECE_BITS | (summary->n_pieces - 1),
                g_bytes_get_data(piece, NULL), g_bytes_get_size(piece));
    return block;
}

GPtrArray *archive_load_pieces(Archive *archive, int64_t block) {
    GPtrArray *pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(sqlite3_stmt) rows =
        archive_query(archive, "SELECT data FROM pieces WHERE id >= ?1 << ?2 AND id < ?1 + 1 << ?2 ORDER BY id", "ii",
                      block, (int64_t)PIECE_BITS);

    while (archive_next(archive, rows)) {
        const void *data = sqlite3_column_blob(rows, 0);

        g_ptr_array_add(pieces, g_bytes_new(data, sqlite3_column_bytes(rows, 0)));
    }
    return pieces;
}

void archive_delete_block(Archive *archive, int64_t block) {
    archive_run(archive, "DELETE FROM pieces WHERE id >= ?1 << ?2 AND id < ?1 + 1 << ?2", "ii", block,
                (int64_t)PIECE_BITS);
    archive_run(archive, "DELETE FROM blocks WHERE id = ?", "i", block);
}
