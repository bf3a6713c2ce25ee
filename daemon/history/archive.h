/*
 * The SQLite file that holds the history. A failure sets `error`, which stays set, and nothing more is run, so a caller
 * checks once, after a run of statements. Each thread has its own.
 */
#pragma once

#include <sqlite3.h>

#include "block_writer.h"

#define ARCHIVE_NAME "history.db"

enum {
    ARCHIVE_VERSION = 1,
    ARCHIVE_TOO_NEW = -1, /* as an error */
};

typedef struct {
    sqlite3 *db;
    int error; /* one of SQLite's primary codes */
    int system_error;
    GHashTable *statements; /* of archive_run, by their text */
} Archive;

/* Makes the file if there is none. One of a newer version is not touched. */
Archive archive_open_to_write(const char *path);

/* It sees the file as it is now, whatever is written meanwhile. */
Archive archive_open_to_read(const char *path);

void archive_close(Archive *archive);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Archive, archive_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

bool archive_is_damaged(const Archive *archive);
const char *archive_strerror(const Archive *archive);

/* `types` has a letter for each parameter: `i` for an int64_t, `t` for a text, `b` for bytes and their size_t. */
sqlite3_stmt *archive_query(Archive *archive, const char *sql, const char *types, ...);
bool archive_next(Archive *archive, sqlite3_stmt *rows);

/* Runs a statement, whose text must be a constant, and gives the first value of its first row, or 0. */
int64_t archive_run(Archive *archive, const char *sql, const char *types, ...);

/* Commits, or after a failure rolls back. Returns whether all went well. */
bool archive_finish(Archive *archive);

/* Adds a writer's next piece to its block, or to a new one if `block` is 0, and returns the block. */
int64_t archive_add_piece(Archive *archive, int64_t block, int64_t boot, const char *kind, BlockWriter *writer,
                          int level);

/* Of GBytes. */
GPtrArray *archive_load_pieces(Archive *archive, int64_t block);

void archive_delete_block(Archive *archive, int64_t block);
