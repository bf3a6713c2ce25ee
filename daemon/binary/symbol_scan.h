/* Finds what a file defines by name, which is rare enough to need no index. */
#pragma once

#include "survey.h"

typedef struct {
    const char *name;
    uint64_t address;
    uint64_t size_bytes;
    bool is_function;
} Definition;

typedef void (*DefinitionVisitor)(void *context, const Definition *definition);

/* Visits what the file exports. */
void symbol_scan_dynamic(const Image *image, int fd, DefinitionVisitor visit, void *context);

/* Visits its full symbol table, or that of its debug file. False if there is neither. */
bool symbol_scan_full(const Image *image, const Access *access, const char *path, DefinitionVisitor visit,
                      void *context);
