/* The functions of a C allocator that a file defines. */
#pragma once

#include "probe.h"
#include "survey.h"

typedef struct {
    uint64_t address;
    enum probe_role role;
} AllocatorFunction;

/*
 * Of AllocatorFunction, each address once and the busiest first. Empty unless the file has a `malloc`. A program's may
 * be linked in statically, so its full symbol table is searched too.
 */
GArray *allocator_functions_find(const Image *image, const Access *access, const char *path, bool is_program);
