/* A piece as bytes: its checksum, its two counts, and its columns, each compressed on its own. */
#pragma once

#include <zstd.h>

#include "block_format.h"
#include "cursor.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_CCtx, ZSTD_freeCCtx)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)

GBytes *piece_pack(uint32_t n_origins, uint32_t n_samples, GString *const *columns, int level);

typedef struct {
    uint32_t n_origins;
    uint32_t n_samples;
    Cursor packed;
    Column n_open;
    Cursor columns[N_COLUMNS];
    void *buffers[N_COLUMNS];
    bool is_damaged;
} Piece;

/* It borrows the bytes. */
Piece piece_open(Cursor bytes);

/* Unpacks the columns up to but not including one. */
void piece_unpack(Piece *piece, Column end, ZSTD_DCtx *decompressor);

/* Whether it has been read to its very end, and no further. */
bool piece_is_done(const Piece *piece);

void piece_clear(Piece *piece);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Piece, piece_clear)

/* A column that has nothing but zeros is left out. */
static inline __attribute__((always_inline)) uint64_t piece_number(Piece *piece, Column column) {
    Cursor *cursor = &piece->columns[column];

    if (cursor_left(cursor) < 2)
        return cursor->size ? cursor_uleb(cursor) : 0;
    /* One byte or two, with no branch, since which it is cannot be foreseen. */
    unsigned low = cursor->data[cursor->position], high = cursor->data[cursor->position + 1] & -(low >> 7);
    if (G_UNLIKELY(high & 0x80))
        return cursor_uleb(cursor);
    cursor->position += 1 + (low >> 7);
    return (low & 0x7f) | high << 7;
}

static inline const char *piece_text(Piece *piece, Column column) {
    return piece->columns[column].size ? cursor_string(&piece->columns[column]) : "";
}
