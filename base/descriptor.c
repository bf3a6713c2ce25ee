#include "descriptor.h"

#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "clock.h"
#include "table.h"

enum {
    MAX_TEXT_BYTES = 32 << 20 /* twice the list of 131,072 mappings with usual paths */
};

int descriptor_read(int fd, uint64_t offset, void *buffer, size_t size) {
    ssize_t n_read = pread(fd, buffer, size, (off_t)offset);

    if (n_read < 0)
        return -errno;
    return (size_t)n_read == size ? 0 : -ENODATA;
}

void *descriptor_load(int fd, uint64_t offset, size_t size) {
    g_autofree char *data = g_try_malloc(size + 1);

    if (!data || descriptor_read(fd, offset, data, size) < 0)
        return NULL;
    data[size] = '\0';
    return g_steal_pointer(&data);
}

char *descriptor_load_string(int fd, uint64_t offset, size_t max_length) {
    /* Most strings are short, and a read costs by the byte. */
    for (size_t size = MIN(max_length, 256);; size = max_length) {
        g_autofree char *text = g_malloc(size + 1);
        ssize_t n_read = pread(fd, text, size, (off_t)offset);

        if (n_read <= 0)
            return NULL;
        text[n_read] = '\0';
        if (size == max_length || strlen(text) < size)
            return g_steal_pointer(&text);
    }
}

char *descriptor_load_text(int directory_fd, const char *path) {
    scoped_fd fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? NULL : descriptor_load_rest(fd);
}

int descriptor_read_rest(int fd, size_t max_bytes, GString **ret) {
    g_autoptr(GString) text = g_string_new(NULL);
    char buffer[16384];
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

char *descriptor_load_rest(int fd) {
    GString *text = NULL;

    errno = -descriptor_read_rest(fd, MAX_TEXT_BYTES, &text);
    return text ? g_string_free(text, FALSE) : NULL;
}

uint64_t descriptor_stamp(int fd) {
    struct stat status;

    return fstat(fd, &status) < 0 ? 0 : table_mix(table_mix(0, status.st_size), clock_to_ns(status.st_mtim));
}

bool descriptor_predates(const struct stat *status, uint64_t time_ns) {
    return clock_to_ns(status->st_ctim) <= time_ns + clock_wall_offset_ns();
}

char *descriptor_path(int fd) {
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

    return g_file_read_link(link, NULL);
}

int descriptor_open_regular(int path_fd) {
    struct stat status;
    char path[32];

    if (fstat(path_fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return -EINVAL;
    snprintf(path, sizeof path, "/proc/self/fd/%d", path_fd);
    /* O_NONBLOCK, or a lease on the file would hold the open up. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

int descriptor_find_in_root(int root_fd, const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);

    return fd < 0 ? -errno : fd;
}

int descriptor_open_in_root(int root_fd, const char *path) {
    scoped_fd path_fd = descriptor_find_in_root(root_fd, path);

    return path_fd < 0 ? path_fd : descriptor_open_regular(path_fd);
}
