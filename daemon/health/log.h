/* The daemon's messages to its operator. */
#pragma once

#include <glib.h>
#include <syslog.h>

void log_write_from(const char *file, int line, const char *function, int priority, const char *format, ...)
    G_GNUC_PRINTF(5, 6);

#define log_write(...) log_write_from(__FILE_NAME__, __LINE__, __func__, __VA_ARGS__)

#define log_info(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_write(LOG_WARNING, __VA_ARGS__)

/* Logs a failure and yields `error`, a negative errno, for the caller to return. */
#define log_error(error, ...) \
    ({ \
        int error_ = (error); \
        log_write(LOG_ERR, __VA_ARGS__); \
        error_ < 0 ? error_ : -EIO; \
    })

/* Leaves out everything that is less urgent than `priority`. */
void log_set_level(int priority);
