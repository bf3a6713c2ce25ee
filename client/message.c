#include "message.h"

#include <stdio.h>

#include "text.h"

static _Thread_local char **diversion;

char **message_divert(char **holder) {
    char **before = diversion;

    diversion = holder;
    return before;
}

void message_print(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *harmless = text_harmless(message);
    if (diversion) {
        g_free(*diversion);
        *diversion = g_steal_pointer(&harmless);
    } else {
        fprintf(stderr, "profctl: %s\n", harmless);
    }
}
