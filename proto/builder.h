/*
 * Makes a profile that every collector accepts. Equal things get one id.
 *
 * Collectors tell stacks apart by their addresses, yet a real address would give away a process's layout. So each
 * mapping gets a start made from its name and build id, and each location that start plus its offset in the file, or
 * plus a hash of its lines where there is no file. Both are the same from one profile to the next.
 */
#pragma once

#include "kind.h"
#include "profile.h"

typedef struct Builder Builder;

Builder *builder_new(const Kind *kind, int64_t period);

/* Frees the builder. */
Profile *builder_finish(Builder *builder, int64_t time_ns, int64_t duration_ns);

void builder_comment(Builder *builder, const char *text);
uint64_t builder_mapping(Builder *builder, const char *file, const char *build_id);
uint64_t builder_function(Builder *builder, const char *name, const char *system_name, const char *file);

typedef struct {
    uint64_t function;
    int64_t number;
} BuilderLine;

/* `offset` is negative for code that has no file. */
uint64_t builder_location(Builder *builder, uint64_t mapping, int64_t offset, const BuilderLine *lines, size_t n_lines);

/* A label with text, or with a number if `text` is NULL. */
Pprof__Label *builder_label(Builder *builder, const char *key, const char *text, int64_t number);

/* Adds to the sample with the same locations and labels. */
void builder_sample(Builder *builder, const uint64_t *locations, size_t n_locations, Pprof__Label *const *labels,
                    size_t n_labels, int64_t count, int64_t weight);
