#include "java_name.h"

#include <glib.h>

#define LAMBDA "$$Lambda"

static const char *const PRIMITIVES[] = {"Zboolean", "Bbyte", "Cchar", "Sshort", "Iint", "Jlong", "Ffloat", "Ddouble"};

char *java_name_decode(Cursor bytes) {
    g_autofree gunichar2 *units = g_new(gunichar2, bytes.size + 1);
    long n_units = 0;

    /* It encodes UTF-16 units, each on its own. */
    while (cursor_left(&bytes)) {
        unsigned unit = cursor_u8(&bytes);
        unsigned n_more = unit >= 0xe0 ? 2 : unit >= 0xc0;

        if (!unit || (unit & 0xc0) == 0x80 || unit >= 0xf0)
            return NULL;
        for (unit &= n_more ? 0x3f >> n_more : 0x7f; n_more; n_more--)
            unit = unit << 6 | (cursor_u8(&bytes) & 0x3f);
        units[n_units++] = unit ? unit : '?';
    }
    return bytes.failed ? NULL : g_utf16_to_utf8(units, n_units, NULL, NULL, NULL);
}

static void cut_serial_numbers(char *name) {
    char *address = g_strrstr(name, "0x");

    if (address > name && strchr("+/", address[-1]) && !address[2 + strspn(address + 2, "0123456789abcdef")])
        address[-1] = '\0';
    char *lambda = g_strrstr(name, LAMBDA "$");
    if (lambda && !lambda[strlen(LAMBDA) + strspn(lambda + strlen(LAMBDA), "$/0123456789")])
        lambda[strlen(LAMBDA)] = '\0';
}

char *java_name_of_class(const char *internal) {
    size_t n_dimensions = strspn(internal, "[");
    const char *element = internal + n_dimensions;

    for (size_t i = 0; n_dimensions && i < G_N_ELEMENTS(PRIMITIVES); i++)
        if (internal[n_dimensions] == *PRIMITIVES[i])
            element = PRIMITIVES[i] + 1;
    element += n_dimensions && *element == 'L';
    g_autofree char *base = g_strndup(element, strcspn(element, ";"));
    cut_serial_numbers(base);
    GString *name = g_string_new(g_strdelimit(base, "/", '.'));
    while (n_dimensions--)
        g_string_append(name, "[]");
    return g_string_free(name, FALSE);
}
