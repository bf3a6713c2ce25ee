#include "log.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include "text.h"

static int level = LOG_INFO;

void log_set_level(int priority) {
    level = priority;
}

/* The service manager says which stream it has connected to the journal. */
static bool goes_to_journal(void) {
    struct stat status;
    g_autofree char *stream =
        fstat(STDERR_FILENO, &status) < 0 ? NULL : g_strdup_printf("%lu:%lu", status.st_dev, status.st_ino);

    return stream && g_strcmp0(getenv("JOURNAL_STREAM"), stream) == 0;
}

void log_write_from(const char *file, int line, const char *function, int priority, const char *format, ...) {
    va_list arguments;

    if (priority > level)
        return;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *harmless = text_harmless(message);
    if (!goes_to_journal() ||
        sd_journal_send("MESSAGE=%s", harmless, "PRIORITY=%d", priority, "SYSLOG_IDENTIFIER=profd", "CODE_FILE=%s",
                        file, "CODE_LINE=%d", line, "CODE_FUNC=%s", function, NULL) < 0)
        fprintf(stderr, "profd: %s\n", harmless);
}
