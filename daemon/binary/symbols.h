/* The functions of one ELF symbol table, by address. */
#pragma once

#include "image.h"

typedef struct Symbols Symbols;

/*
 * `table` is SECTION_SYMTAB or SECTION_DYNSYM. Names stay in the file unless `keep_names`, which is for a file that
 * will not be at hand later. NULL if there is no such table.
 */
Symbols *symbols_load(const Image *image, int fd, SectionId table, bool keep_names);
void symbols_free(Symbols *symbols);

size_t symbols_size_bytes(const Symbols *symbols);

typedef struct {
    uint64_t start;
    uint64_t size; /* 0 if the table does not say */
    uint32_t index;
} Symbol;

/* The symbol that covers an address, or else the nearest before it if that has no size. `symbols` may be NULL. */
bool symbols_find(const Symbols *symbols, uint64_t address, Symbol *symbol);

/* Of the symbol's aliases, the one that a programmer would write. NULL if it cannot be read. */
char *symbols_name(const Symbols *symbols, int fd, const Symbol *symbol);
