/* jitdump files. */
#include "jitdump.h"

#include "jit_file.h"

enum {
    MAX_ADDRESSES = 512
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    scoped_fd fd = fuzz_make_file("", 0);
    Counters counters = {0};
    Catalog *catalog = catalog_new(&counters);
    Process *process = process_new(getpid(), catalog, &counters);

    /* Records are not aligned, so an address can be anywhere. */
    for (size_t i = 0; i + sizeof(uint64_t) <= size && i < MAX_ADDRESSES; i++)
        g_array_append_vals(addresses, bytes + i, 1);
    mappings_add(process->mappings, (Mapping){{1, 2}, .file = catalog_open(catalog, fd, "/jit-1.dump")});
    jit_file_check(&JITDUMP_RUNTIME, process, fd, cursor_make(bytes, size), addresses);
    process_free(process);
    catalog_free(catalog);
    return 0;
}
