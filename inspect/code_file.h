/* The very file that was sampled, and the one with its debug information. */
#pragma once

#include <jansson.h>

#include "image.h"
#include "ranges.h"

typedef struct {
    int fd;
    int debug_fd; /* of the file itself, if it has no other */
    Image image;
} CodeFile;

#define CODE_FILE_NONE ((CodeFile){-1, -1})

/* Looks under the roots of the question's processes, and under its own. Returns NULL, or why it is not there. */
const char *code_file_open(CodeFile *file, const json_t *question);
void code_file_close(CodeFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CodeFile, code_file_close)

/* Of Range, in the file's own addresses: each function that has one of the offsets, once. NULL if one is too large. */
GArray *code_file_find_functions(const CodeFile *file, const json_t *offsets);
