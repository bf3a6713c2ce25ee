/* Perf maps, as the fuzzer's own. */
#include "perf_map.h"

#include "jit_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", getpid());
    g_autofree char *text = g_strndup((const char *)bytes, size);
    Counters counters = {0};
    Process *process = process_new(getpid(), NULL, &counters);

    for (const char *line = text; line; line = strchr(line + !!*line, '\n')) {
        uint64_t start = strtoull(line, NULL, 16);

        g_array_append_vals(addresses, (uint64_t[]){start - 1, start, start + 0x100, start + 0x10000}, 4);
    }
    unlink(path);
    scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    g_assert_true(process_identify(process));
    jit_file_check(&PERF_MAP_RUNTIME, process, fd, cursor_make(bytes, size), addresses);
    unlink(path);
    process_free(process);
    return 0;
}
