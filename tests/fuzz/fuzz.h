/* What libFuzzer calls, and ways to take an input apart. */
#pragma once

#include <sys/mman.h>

#include "cursor.h"
#include "descriptor.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Up to the next separator. With lengths instead, a byte that is inserted into one part would spoil the later ones. */
static inline Cursor fuzz_take_part(Cursor *input) {
    static const char SEPARATOR[] = "\n--\n";
    const uint8_t *start = input->data + input->position;
    const uint8_t *end = memmem(start, cursor_left(input), SEPARATOR, strlen(SEPARATOR));
    Cursor part = cursor_split(input, end ? (size_t)(end - start) : cursor_left(input));

    cursor_take(input, end ? strlen(SEPARATOR) : 0);
    return part;
}

static inline int fuzz_make_file(const void *bytes, size_t size) {
    int fd = memfd_create("input", MFD_CLOEXEC);

    g_assert_cmpint(write(fd, bytes, size), ==, size);
    return fd;
}
