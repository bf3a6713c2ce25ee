/* The files in page/, which the build puts into the program. */
#pragma once

typedef struct {
    const char *name;
    const char *text;
} Asset;

/* Ends with a row that has no name. */
extern const Asset ASSETS[];
