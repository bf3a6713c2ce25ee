/* Files and pipes that are read whole, and so only up to a limit. */
#pragma once

#include <glib.h>

/* Reads to the end. Fails silently, and with -EFBIG past `max_bytes`. */
int input_read(int fd, size_t max_bytes, GString **ret);

/* The same from a path, with a message that calls the file `noun`, as in "the baseline". */
int input_load(const char *path, const char *noun, size_t max_bytes, GString **ret);
