/* Tables. A report makes its rows as JSON objects, which are printed either as they are or in columns. */
#pragma once

#include "profile.h"
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

enum {
    DEFAULT_ROWS = 30,
    SHORT_ID_LENGTH = 12, /* of a container. An id is cut without a mark, since its start will do for it. */
};

#define MARGIN "margin" /* as a unit: a percentage that needs no sign */

typedef struct {
    const char *key; /* NULL ends a list of columns */
    const char *title;
    const char *unit; /* of a whole number; a real one is a percentage */
    long max_length;  /* of a text, or 0 */
} Column;

/* A JSON string from any bytes. */
json_t *sheet_text(const char *text);

/* Its text, or else its number. */
json_t *sheet_label(const Profile *profile, const Pprof__Label *label);

/* 0 if the object has no such number. */
static inline json_int_t sheet_number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline double sheet_real(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

/* Empty if the object has no such text. */
static inline const char *sheet_string(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

/* The object under a key, which is added if it is not there. */
json_t *sheet_member(json_t *object, const char *key);

/* An array of an object's values. `compare` gets pointers to them. */
json_t *sheet_sort_members(json_t *object, GCompareFunc compare);

/* A row's `self_percent` and `total_percent`, or blanks, in columns of a fixed width. */
char *sheet_format_shares(const json_t *row);

json_t *sheet_percent(double part, double whole);

/* Leaves out a column that is empty in every row. */
char *sheet_format(const Column *columns, const json_t *rows);

void sheet_print(const Column *columns, const json_t *rows);
void sheet_print_json(const json_t *report);

/* One line on standard output, whatever is in its parts. */
void sheet_print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
