/*
 * The one way to read foreign bytes. A read past the end yields zero and sets `failed`, which stays set, so a parser
 * checks once, after a run of reads.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
    size_t position;
    bool failed;
} Cursor;

static inline Cursor cursor_make(const void *data, size_t size) {
    return (Cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const Cursor *cursor) {
    return cursor->size - cursor->position;
}

static inline void cursor_fail(Cursor *cursor) {
    cursor->failed = true;
    cursor->position = cursor->size;
}

static inline void cursor_seek(Cursor *cursor, uint64_t position) {
    if (position > cursor->size || cursor->failed)
        cursor_fail(cursor);
    else
        cursor->position = position;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(Cursor *cursor, uint64_t size) {
    if (size > cursor_left(cursor) || !cursor->data) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->position += size;
    return cursor->data + cursor->position - size;
}

static inline Cursor cursor_split(Cursor *cursor, uint64_t size) {
    const uint8_t *data = cursor_take(cursor, size);

    return data ? cursor_make(data, size) : (Cursor){.failed = true};
}

/* A little-endian number of one to eight bytes. */
static inline uint64_t cursor_unsigned(Cursor *cursor, size_t size) {
    const uint8_t *data = cursor_take(cursor, size);
    uint64_t value = 0;

    if (data && size <= sizeof value)
        memcpy(&value, data, size);
    return value;
}

static inline int64_t cursor_signed(Cursor *cursor, size_t size) {
    unsigned unused_bits = (64 - 8 * size) % 64;

    return (int64_t)(cursor_unsigned(cursor, size) << unused_bits) >> unused_bits;
}

static inline uint8_t cursor_u8(Cursor *cursor) {
    return cursor_unsigned(cursor, 1);
}

static inline uint32_t cursor_u32(Cursor *cursor) {
    return cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(Cursor *cursor) {
    return cursor_unsigned(cursor, 8);
}

static inline uint64_t cursor_leb128(Cursor *cursor, bool is_signed) {
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= ~0ULL << (shift + 7);
        return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t cursor_uleb(Cursor *cursor) {
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(Cursor *cursor) {
    return (int64_t)cursor_leb128(cursor, true);
}

/* A string that ends within the bytes, or "". */
static inline const char *cursor_string(Cursor *cursor) {
    size_t length =
        cursor_left(cursor) ? strnlen((const char *)cursor->data + cursor->position, cursor_left(cursor)) : 0;
    const uint8_t *text = cursor_take(cursor, length + 1);

    return text ? (const char *)text : "";
}
