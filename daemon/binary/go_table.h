/* Go's own table of functions (pclntab, of Go 1.18 and later), which every Go binary keeps, stripped or not. */
#pragma once

#include "image.h"
#include "rule.h"

typedef struct GoTable GoTable;

/* NULL if the file has none. */
GoTable *go_table_load(const Image *image, int fd);
void go_table_free(GoTable *table);

typedef struct {
    char *name; /* the caller frees it */
    uint64_t start;
    Rule rule;
} GoFunction;

/* False if the address is in no Go function. `table` may be NULL. */
bool go_table_find(const GoTable *table, int fd, uint64_t address, GoFunction *function);
