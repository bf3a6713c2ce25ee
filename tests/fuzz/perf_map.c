/* Perf maps. */
#include <sys/mman.h>

#include "descriptor.h"
#include "fuzz.h"
#include "perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    scoped_fd fd = memfd_create("map", MFD_CLOEXEC);
    g_autofree char *copy = g_memdup2(bytes, size);
    Counters counters = {0};
    JitNames *names = jit_names_new(&counters);
    uint64_t n_damaged = 0;
    Frame *frame;

    g_assert_cmpint(write(fd, bytes, size), ==, size);
    if (size)
        g_assert_cmpuint(perf_map_parse(names, copy, size, 0, &n_damaged), <=, size);
    for (unsigned bit = 0; bit < 64; bit++)
        if (jit_names_find(names, fd, 1ULL << bit, &frame) >= 0)
            g_assert_cmpuint(strlen(frame->lines[0].function->name), <=, size);
    jit_names_free(names);
    return 0;
}
