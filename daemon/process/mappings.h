/* The executable memory of one process, as an array of ranges. */
#pragma once

#include "catalog.h"
#include "ranges.h"

enum {
    MANY_MAPPINGS = 2048 /* from here on, anonymous ones may take in the gaps between them */
};

typedef struct {
    Range range;
    uint64_t bias; /* an address minus its offset in the file */
    uint64_t inode;
    File *file;       /* NULL for anonymous memory */
    Module *unopened; /* instead of a file that could not be opened */
} Mapping;

GArray *mappings_new(void);
GArray *mappings_copy(GArray *mappings);

/* Replaces whatever the mapping overlaps, and takes over its references. False if there are too many. */
bool mappings_add(GArray *mappings, Mapping mapping);

/* The lowest mapping of a file whose name matches a pattern with `*`, or NULL. */
const Mapping *mappings_find_file(GArray *mappings, const char *pattern);

/* What the loader has added to the addresses of the mapped file, whose outline is `image`. */
bool mapping_load_bias(const Mapping *mapping, const Image *image, uint64_t *ret_bias);
