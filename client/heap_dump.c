#include "heap_dump.h"

#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "descriptor.h"
#include "message.h"

enum {
    MAX_COPY_BYTES = 1 << 30
};

static bool is_same_file(int a_fd, int b_fd) {
    struct stat a, b;

    return fstat(a_fd, &a) == 0 && fstat(b_fd, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Has the JVM write `name` in one of its directories. Gives -ENOENT, and the JVM's words, if it did not. */
static int dump_into(const Attachment *attachment, const char *directory, int directory_fd, const char *name,
                     char **ret_output) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    /* Several threads each write a part, whose name begins with the dump's. */
    g_autofree char *products = g_strdup_printf("/proc/self/fd/%d/%s*", directory_fd, name);

    g_clear_pointer(ret_output, g_free);
    int r = attach_run(attachment, "dumpheap", path, "-live", products, ret_output);
    if (r >= 0 && strstr(*ret_output, "Heap dump file created"))
        return 0;
    unlinkat(directory_fd, name, 0);
    if (r == -ETIMEDOUT)
        message_print("it may yet write the dump, as %s (remove that then)", path);
    return r < 0 ? r : -ENOENT;
}

static int copy_out(int from_directory_fd, int to_directory_fd, const char *name) {
    scoped_fd path_fd = openat(from_directory_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    scoped_fd from_fd = descriptor_open_regular(path_fd);
    ssize_t n_copied;

    unlinkat(from_directory_fd, name, 0);
    scoped_fd to_fd =
        from_fd < 0 ? from_fd : openat(to_directory_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to_fd < 0)
        return from_fd < 0 ? from_fd : -errno;
    while ((n_copied = sendfile(to_fd, from_fd, NULL, MAX_COPY_BYTES)) > 0)
        continue;
    return n_copied < 0 ? -errno : 0;
}

int heap_dump_write(const Attachment *attachment, const char *path) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *directory = g_path_get_dirname(absolute);
    g_autofree char *name = g_strdup_printf(".profctl-%08x%08x.hprof", g_random_int(), g_random_int());
    g_autofree char *output = NULL;
    scoped_fd directory_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    scoped_fd its_directory_fd = descriptor_find_in_root(attachment->root_fd, directory);

    /* Straight to its place if the JVM can write there, since its /tmp may be small, or count as its memory. */
    int r = is_same_file(directory_fd, its_directory_fd) ? dump_into(attachment, directory, directory_fd, name, &output)
                                                         : -ENOENT;
    if (r == -ENOENT) {
        r = dump_into(attachment, "/tmp", attachment->tmp_fd, name, &output);
        if (r == -ENOENT)
            return message_fail(r, "process %d wrote no heap dump: %.500s", attachment->pid, g_strchomp(output));
        if (r < 0)
            return r;
        r = copy_out(attachment->tmp_fd, directory_fd, name);
    } else if (r < 0) {
        return r;
    }
    if (r >= 0 && renameat(directory_fd, name, AT_FDCWD, absolute) < 0)
        r = -errno;
    unlinkat(directory_fd, name, 0);
    return r < 0 ? message_fail(r, "cannot write %s: %s", path, g_strerror(-r)) : 0;
}
