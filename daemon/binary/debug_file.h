/* Where a stripped file's symbols went. */
#pragma once

#include "image.h"

/*
 * Opens the separate debug file of the file at `path`, by its build id or its debug link, under `root_fd` (if that is
 * not negative) and then under the daemon's own root. Only one that is proven to belong to the file is returned.
 */
int debug_file_open(const Image *image, int fd, const char *path, int root_fd, Image *ret_image);

/* Opens the small ELF file that a file can carry compressed within it (MiniDebugInfo). */
int debug_file_open_embedded(const Image *image, int fd, Image *ret_image);
