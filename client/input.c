#include "input.h"

#include <stdbool.h>

#include "descriptor.h"
#include "message.h"

int input_read(int fd, size_t max_bytes, GString **ret) {
    g_autoptr(GString) text = g_string_new(NULL);
    char buffer[65536];
    ssize_t n_read;

    while ((n_read = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof buffer))) > 0) {
        if (text->len + n_read > max_bytes)
            return -EFBIG;
        g_string_append_len(text, buffer, n_read);
    }
    if (n_read < 0)
        return -errno;
    *ret = g_steal_pointer(&text);
    return 0;
}

int input_load(const char *path, const char *noun, size_t max_bytes, GString **ret) {
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    int r = fd < 0 ? -errno : input_read(fd, max_bytes, ret);
    bool is_large = max_bytes >> 20;

    if (r == -EFBIG)
        return message_fail(r, "cannot read %s in %s: it is larger than the limit of %zu %s (is it the right file?)",
                            noun, path, max_bytes >> (is_large ? 20 : 10), is_large ? "MB" : "kB");
    return r < 0 ? message_fail(r, "cannot read %s in %s: %s", noun, path, g_strerror(-r)) : 0;
}
