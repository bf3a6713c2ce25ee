/* What profctl tells its user beside a report, on standard error. */
#pragma once

#include <errno.h>
#include <glib.h>

/* The error of a wrong call, for which profctl has a status of its own. */
#define EUSAGE ENOEXEC
#define EXIT_USAGE 2

/* As printf would make it, but harmless to a terminal and on one line, whatever is in its parts. */
char *message_format(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);

/* From the result of a command. */
static inline int message_exit_status(int result) {
    return result == -EUSAGE ? EXIT_USAGE : result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

void message_print(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints a failure and yields `error`, a negative errno, for the caller to return. */
#define message_fail(error, ...) \
    ({ \
        int error_ = (error); \
        message_print(__VA_ARGS__); \
        error_ < 0 ? error_ : -EIO; \
    })

#define message_usage(...) message_fail(-EUSAGE, __VA_ARGS__)

/* While a screen is up or a request is answered, keeps only this thread's last message, in `*holder`. NULL prints them
 * again. Returns the holder from before. */
char **message_divert(char **holder);
