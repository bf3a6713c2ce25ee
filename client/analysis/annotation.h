/* Where within one function the weight is. */
#pragma once

#include "sheet.h"

/* A frame of the function in a sample. */
typedef struct {
    size_t sample_index;
    uint32_t depth;      /* of its location */
    uint32_t line_index; /* within that */
    const Pprof__Location *location;
} Hit;

typedef struct {
    const Profile *profile;
    int value_index;
    const char *function;
    GArray *hits; /* by sample, and in each from the leaf */
    int64_t self; /* of the function */
    int64_t total;
} Annotation;

Annotation annotation_make(const Profile *profile, int value_index, const char *function);
void annotation_clear(Annotation *annotation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Annotation, annotation_clear)

/* Adds a sample's weight to a row, but to its total only once. */
void annotation_count(const Annotation *annotation, json_t *row, size_t sample_index, bool is_self);

/* Gives a row that has been counted its shares of the function's total. */
void annotation_finish(const Annotation *annotation, json_t *row);

/* An array of files, each with `path`, `is_found`, if not then `fault`, and `lines`. `directories` may be NULL. */
json_t *annotation_by_line(const Annotation *annotation, char *const *directories);
void annotation_print_lines(const json_t *files);
