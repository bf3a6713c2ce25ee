/* A file that a command writes. It appears whole or not at all, and `-` is standard output. */
#pragma once

#include <glib.h>

/* Fails now, rather than after a long recording, if the file cannot be written. */
int output_check(const char *path);

int output_write(const char *path, GBytes *bytes);
