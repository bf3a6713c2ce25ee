#include "output.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "message.h"

static int fail(const char *path, int error) {
    return message_fail(-EIO, "cannot write %s: %s", path, g_strerror(error));
}

int output_check(const char *path) {
    g_autofree char *directory = g_path_get_dirname(path);

    if (g_str_equal(path, "-"))
        return 0;
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail(path, EISDIR);
    return access(path, W_OK) == 0 || (errno == ENOENT && access(directory, W_OK) == 0) ? 0 : fail(path, errno);
}

int output_write(const char *path, GBytes *bytes) {
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    g_autoptr(GError) error = NULL;
    struct stat status;

    if (!g_str_equal(path, "-") && (lstat(path, &status) < 0 || S_ISREG(status.st_mode))) {
        if (!g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT, 0666, &error))
            return message_fail(-EIO, "cannot write %s: %s", path, error->message);
        return 0;
    }
    /* A device, a pipe or a link must not be replaced. */
    FILE *stream = g_str_equal(path, "-") ? fdopen(dup(STDOUT_FILENO), "w") : fopen(path, "we");
    if (!stream)
        return fail(path, errno);
    size_t n_written = fwrite(data, 1, size, stream);
    return fclose(stream) == 0 && n_written == size ? 0 : fail(path, errno);
}
