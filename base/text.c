#include "text.h"

#include <glib.h>
#include <stdbool.h>

static bool is_harmful(gunichar character) {
    GUnicodeType type = g_unichar_type(character);

    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT || type == G_UNICODE_LINE_SEPARATOR ||
           type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *text_harmless(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *result = g_string_sized_new(strlen(valid));

    for (const char *next = valid; *next; next = g_utf8_next_char(next)) {
        gunichar character = g_utf8_get_char(next);

        if (is_harmful(character))
            g_string_append_printf(result, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
        else
            g_string_append_unichar(result, character);
    }
    return g_string_free(result, FALSE);
}

char *text_plain(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *plain = g_utf8_normalize(valid, -1, G_NORMALIZE_ALL);

    return g_strstrip(g_ascii_strdown(plain, -1));
}

char *text_decode(const char *bytes, size_t size) {
    bool is_utf16 = g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff");
    g_autofree char *text = is_utf16 ? g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, NULL, NULL) : NULL;
    g_autofree char *valid = text ? g_steal_pointer(&text) : g_utf8_make_valid(bytes, (gssize)size);

    return g_utf8_normalize(valid + (g_str_has_prefix(valid, "\xef\xbb\xbf") ? 3 : 0), -1, G_NORMALIZE_ALL_COMPOSE);
}
