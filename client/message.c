#include "message.h"

#include <stdio.h>

#include "text.h"

static _Thread_local char **diversion;

char **message_divert(char **holder) {
    char **before = diversion;

    diversion = holder;
    return before;
}

char *message_format(const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);

    return text_harmless(text);
}

void message_print(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = message_format(format, arguments);
    va_end(arguments);
    if (diversion) {
        g_free(*diversion);
        *diversion = g_steal_pointer(&message);
    } else {
        fprintf(stderr, "profctl: %s\n", message);
    }
}
