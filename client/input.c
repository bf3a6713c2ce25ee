#include "input.h"

#include <stdbool.h>

#include "descriptor.h"
#include "message.h"

int input_load(const char *path, const char *noun, size_t max_bytes, GString **ret) {
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    int r = fd < 0 ? -errno : descriptor_read_rest(fd, max_bytes, ret);
    bool is_large = max_bytes >> 20;

    if (r == -EFBIG)
        return message_fail(r, "cannot read %s in %s: it is larger than the limit of %zu %s (is it the right file?)",
                            noun, path, max_bytes >> (is_large ? 20 : 10), is_large ? "MB" : "kB");
    return r < 0 ? message_fail(r, "cannot read %s in %s: %s", noun, path, g_strerror(-r)) : 0;
}
