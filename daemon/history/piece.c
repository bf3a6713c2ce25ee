#include "piece.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "leb128.h"

enum {
    MIN_COMPRESSED_BYTES = 64
};

static void put_column(GString *bytes, const GString *column, ZSTD_CCtx *compressor, int level) {
    bool is_blank = !column->str[0] && memcmp(column->str, column->str + 1, column->len) == 0;
    size_t size = is_blank ? 0 : column->len;
    g_autofree char *packed = g_malloc(size);
    size_t packed_size =
        size < MIN_COMPRESSED_BYTES ? size : ZSTD_compressCCtx(compressor, packed, size - 1, column->str, size, level);
    bool is_packed = !ZSTD_isError(packed_size) && packed_size < size;

    leb128_append(bytes, size);
    leb128_append(bytes, is_packed ? packed_size : size);
    g_string_append_len(bytes, is_packed ? packed : column->str, (gssize)(is_packed ? packed_size : size));
}

GBytes *piece_pack(uint32_t n_origins, uint32_t n_samples, GString *const *columns, int level) {
    g_autoptr(ZSTD_CCtx) compressor = ZSTD_createCCtx();
    uint32_t checksum = 0;
    GString *bytes = g_string_new_len((char *)&checksum, sizeof checksum);

    leb128_append(bytes, n_origins);
    leb128_append(bytes, n_samples);
    for (Column column = 0; column < N_COLUMNS; column++)
        put_column(bytes, columns[column], compressor, level);
    checksum = GUINT32_TO_LE(XXH32(bytes->str + sizeof checksum, bytes->len - sizeof checksum, 0));
    memcpy(bytes->str, &checksum, sizeof checksum);
    return g_string_free_to_bytes(bytes);
}

Piece piece_open(Cursor bytes) {
    uint32_t checksum = cursor_u32(&bytes);

    if (bytes.failed || checksum != XXH32(bytes.data + bytes.position, cursor_left(&bytes), 0))
        return (Piece){.is_damaged = true};
    uint64_t n_origins = cursor_uleb(&bytes);
    uint64_t n_samples = cursor_uleb(&bytes);
    if (n_origins > n_samples || n_samples > MAX_BLOCK_ENTRIES)
        return (Piece){.is_damaged = true};
    return (Piece){n_origins, n_samples, bytes};
}

void piece_unpack(Piece *piece, Column end, ZSTD_DCtx *decompressor) {
    for (; piece->n_open < end && !piece->is_damaged; piece->n_open++) {
        uint64_t size = cursor_uleb(&piece->packed);
        Cursor packed = cursor_split(&piece->packed, cursor_uleb(&piece->packed));

        piece->columns[piece->n_open] = packed;
        piece->is_damaged = packed.failed || size > MAX_COLUMN_BYTES;
        if (piece->is_damaged || packed.size == size)
            continue;
        void *buffer = piece->buffers[piece->n_open] = g_malloc(size);
        piece->is_damaged = ZSTD_decompressDCtx(decompressor, buffer, size, packed.data, packed.size) != size;
        piece->columns[piece->n_open] = cursor_make(buffer, size);
    }
}

bool piece_is_done(const Piece *piece) {
    for (Column column = 0; column < N_COLUMNS; column++)
        if (piece->columns[column].failed || cursor_left(&piece->columns[column]))
            return false;
    return !piece->is_damaged;
}

void piece_clear(Piece *piece) {
    for (Column column = 0; column < N_COLUMNS; column++)
        g_free(piece->buffers[column]);
}
