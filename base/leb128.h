/* Writes what cursor_uleb reads. */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline void leb128_append(GString *bytes, uint64_t number) {
    for (; number > 0x7f; number >>= 7)
        g_string_append_c(bytes, (char)(number | 0x80));
    g_string_append_c(bytes, (char)number);
}
