/* pprof as it is on disk. */
#pragma once

#include "profile.h"

/* It may be compressed or not. `-` is standard input. */
int pprof_file_read(const char *path, Profile **ret);

/* Compressed, as every reader expects it. */
GBytes *pprof_file_encode(const Profile *profile, int value_index);
