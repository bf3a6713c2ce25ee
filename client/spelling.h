/* Options as getopt and pprof take them, which GLib's parser does not: `-n1`, `-n=1` and `-seconds 5`. */
#pragma once

#include <glib.h>

/* A copy of the first `argc` words, in which each of the `entries` is spelt as GLib needs. */
char **spelling_correct(int argc, char *const *argv, const GOptionEntry *entries);
