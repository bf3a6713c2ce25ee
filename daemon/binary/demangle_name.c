#include "demangle_name.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "frame.h"

typedef struct {
    GString *text;
    jmp_buf full;
} Output;

static void append(const char *text, size_t length, void *context) {
    Output *output = context;

    g_string_append_len(output->text, text, (gssize)length);
    /* Back-references let a short symbol stand for a name of any size, and the demangler cannot be told to stop. */
    if (output->text->len >= MAX_NAME_BYTES)
        longjmp(output->full, 1);
}

static bool demangle_into(const char *symbol, Output *output) {
    if (setjmp(output->full) || rust_demangle_callback(symbol, DMGL_NO_OPTS, append, output))
        return true;
    g_string_truncate(output->text, 0);
    /* The recursion limit refuses any symbol of over 1,024 bytes. Their size is bounded here, and so is the depth. */
    return cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, append, output);
}

char *demangle_name(const char *symbol) {
    if (!g_str_has_prefix(symbol, "_Z") && !g_str_has_prefix(symbol, "_R"))
        return g_strdup(symbol);
    Output output = {.text = g_string_new(NULL)};
    if (!demangle_into(symbol, &output))
        g_string_assign(output.text, symbol);
    return g_string_free(output.text, FALSE);
}
