/* The live objects of a Java heap, by class. */
#pragma once

#include "attach.h"
#include "sheet.h"

/* Each gives a report with its table under "rows". Taking one pauses the JVM. */
int histogram_take(const Attachment *attachment, json_t **ret);
int histogram_load(const char *path, json_t **ret);

int histogram_save(const json_t *histogram, const char *path);

/* Adds to each row how it has changed, and puts what has grown most first. */
void histogram_compare(json_t *histogram, const json_t *baseline);

/* `limit` is a number of rows, or 0 for all. */
void histogram_print(const json_t *histogram, unsigned limit);
