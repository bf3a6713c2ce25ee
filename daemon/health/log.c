#include "log.h"

#include <stdio.h>

#include "text.h"

static int level = LOG_INFO;

void log_set_level(int priority) {
    level = priority;
}

void log_write(int priority, const char *format, ...) {
    va_list arguments;

    if (priority > level)
        return;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *harmless = text_harmless(message);
    fprintf(stderr, "profd: %s\n", harmless);
}
