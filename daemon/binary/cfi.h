/*
 * A file's call frame information. Only an index of its functions is in memory: the linker's own where there is one.
 * An entry of .eh_frame is read when it is asked for. .debug_frame may be compressed or in another file, and is kept.
 */
#pragma once

#include "image.h"
#include "rule.h"

typedef struct Cfi Cfi;

/* NULL if the file has no such section. */
Cfi *cfi_load_eh_frame(const Image *image, int fd);
Cfi *cfi_load_debug_frame(const Image *image, int fd);
void cfi_free(Cfi *cfi);

size_t cfi_size_bytes(const Cfi *cfi);

typedef struct {
    uint64_t start; /* of the function */
    uint64_t end;
    Rule rule;
    FullRule full;
} CfiResult;

/* False if no entry covers the address. `cfi` may be NULL. */
bool cfi_find(Cfi *cfi, const Image *image, int fd, uint64_t address, CfiResult *result);

/* Where the first function after an address starts, or UINT64_MAX. */
uint64_t cfi_next_start(const Cfi *cfi, uint64_t address);
