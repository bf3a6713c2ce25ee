/* Files that a user names, which are read whole, and so only up to a limit. */
#pragma once

#include <glib.h>

/* Fails with a message that calls the file `noun`, as in "the baseline". */
int input_load(const char *path, const char *noun, size_t max_bytes, GString **ret);
