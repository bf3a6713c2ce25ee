/* A JVM whose memory changes from one read to the next. The sanitizers judge what comes of that. */
#include "code_cache.h"
#include "perf_data.h"

enum {
    ADDRESS = 0x10000
};

/* Every byte is 1 before this many reads, and 0x7f from then on. */
static int n_calm_reads;

typeof(process_read) __wrap_process_read;

size_t __wrap_process_read(Process *process, uint64_t address, void *buffer, size_t size) {
    memset(buffer, n_calm_reads-- > 0 ? 1 : 0x7f, size);
    return size;
}

/* No cached block is new enough for it. */
static Jvm *make_jvm(void) {
    Jvm *jvm = g_new0(Jvm, 1);

    jvm->memory.since_ns = UINT64_MAX;
    return jvm;
}

static void test_symbol_that_grows(void) {
    g_autoptr(Jvm) jvm = make_jvm();

    jvm->layout.symbol_length = (Field){0, 2};
    n_calm_reads = 1;
    g_autofree char *name = jvm_read_symbol(jvm, ADDRESS);
    g_assert_cmpuint(strlen(name), ==, 0x101);
}

static void test_heaps_that_multiply(void) {
    g_autoptr(Jvm) jvm = make_jvm();

    jvm->layout.heaps = (Field){ADDRESS, 4};
    jvm->layout.array_length = (Field){0, 1};
    jvm->layout.array_data = jvm->layout.space_start = (Field){0, 4};
    for (int n_reads = 0; n_reads < 4; n_reads++) {
        CodeCache *cache = code_cache_new(jvm);

        n_calm_reads = n_reads;
        g_assert_false(code_cache_contains(cache, ADDRESS));
        code_cache_free(cache);
    }
}

static void test_counters_that_grow(void) {
    g_autoptr(Jvm) jvm = make_jvm();

    jvm->layout.perf_data = jvm->layout.perf_data_top = (Field){ADDRESS, 8};
    n_calm_reads = 2;
    g_autoptr(GHashTable) counters = perf_data_read(jvm);
    g_assert_cmpuint(g_hash_table_size(counters), ==, 0);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/hotspot/symbol-that-grows", test_symbol_that_grows);
    g_test_add_func("/hotspot/heaps-that-multiply", test_heaps_that_multiply);
    g_test_add_func("/hotspot/counters-that-grow", test_counters_that_grow);
    return g_test_run();
}
