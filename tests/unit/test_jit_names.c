#include <sys/mman.h>

#include "descriptor.h"
#include "jit_names.h"

/* Returns how many were dropped. The names must serve again afterwards. */
static uint64_t add_entries(unsigned n_entries, uint64_t step_bytes, uint64_t size_bytes) {
    const uint64_t elsewhere = 1ULL << 40;
    scoped_fd fd = memfd_create("map", MFD_CLOEXEC);
    Counters counters = {0};
    JitNames *names = jit_names_new(&counters);
    Frame *frame;

    g_assert_cmpint(write(fd, "a", 1), ==, 1);
    for (unsigned i = 0; i < n_entries; i++)
        jit_names_add(names, i * step_bytes, size_bytes, "a", 1, 0);
    for (int i = 0; i < 1000; i++)
        jit_names_add(names, elsewhere, 1, "a", 1, 0);
    g_assert_cmpint(jit_names_find(names, fd, elsewhere, &frame), ==, 0);
    jit_names_free(names);
    return counters.values[COUNTER_JIT_ENTRIES_DROPPED];
}

static void test_real_code_is_kept(void) {
    g_assert_cmpuint(add_entries(50000, 16, 11), ==, 0);
    g_assert_cmpuint(add_entries(10, 1 << 28, 1 << 28), ==, 0);
}

static void test_work_is_bounded(void) {
    g_assert_cmpuint(add_entries(200, 0, 1 << 28), >, 0);
    g_assert_cmpuint(add_entries(20000, 1, 1), >, 0);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/jit-names/real-code-is-kept", test_real_code_is_kept);
    g_test_add_func("/jit-names/work-is-bounded", test_work_is_bounded);
    return g_test_run();
}
