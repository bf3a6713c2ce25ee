/* The functions of a C allocator that a file defines, and the probes that they need. */
#pragma once

#include "probe.h"
#include "survey.h"

typedef struct {
    uint64_t address;
    enum probe_role role;
} AllocatorProbe;

typedef struct {
    const Image *image;
    Access access;
    const char *path;
    bool is_program; /* its allocator may be linked in statically, so its full symbol table is searched too */
} AllocatorFile;

/* Of AllocatorProbe, the busiest first. Empty unless the file has a `malloc`. `is_live` adds frees and returns. */
GArray *allocator_functions_plan(const AllocatorFile *file, bool is_live);
