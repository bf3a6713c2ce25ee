/* Where within one function the weight is. */
#pragma once

#include "sheet.h"

typedef struct {
    const Profile *profile;
    int value_index;
    const char *function;
    int64_t self; /* of the function */
    int64_t total;
} Annotation;

Annotation annotation_make(const Profile *profile, int value_index, const char *function);

/* The index of the innermost of a location's lines that is the function's, or -1. */
int annotation_find_line(const Annotation *annotation, const Pprof__Location *location);

/* Adds a sample's weight to a row, but to its total only once. */
void annotation_count(const Annotation *annotation, json_t *row, size_t sample_index, bool is_self);

/* Gives a row that has been counted its shares of the function's total. */
void annotation_finish(const Annotation *annotation, json_t *row);

/* An array of files, each with `path`, `is_found` and `lines`. `directories` may be NULL. */
json_t *annotation_by_line(const Annotation *annotation, char *const *directories);
void annotation_print_lines(const json_t *files);
