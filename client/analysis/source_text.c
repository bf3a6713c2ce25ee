#include "source_text.h"

#include <fcntl.h>
#include <fts.h>
#include <glib.h>
#include <sys/stat.h>

#include "descriptor.h"
#include "text.h"

enum {
    MAX_FILE_BYTES = 64 << 20,
    MAX_SEARCHED = 200000, /* files in the directories that were given */
};

#define ABSENT "is not here (give --source DIR, below which it is looked for)"
#define TOO_LARGE "is larger than the limit of 64 MB"
#define TOO_MANY "is not among the first 200,000 files, which is the limit (give --source a nearer directory)"

static char **load(const char *path, const char **fault) {
    scoped_fd path_fd = open(path, O_PATH | O_CLOEXEC);
    scoped_fd fd = descriptor_open_regular(path_fd);
    struct stat status;

    if (fstat(fd, &status) < 0)
        return NULL;
    if (status.st_size > MAX_FILE_BYTES) {
        *fault = TOO_LARGE;
        return NULL;
    }
    g_autofree char *bytes = descriptor_load(fd, 0, status.st_size);
    g_autofree char *text = bytes ? text_decode(bytes, status.st_size) : NULL;

    return text ? g_regex_split_simple("\r\n?|\n", text, 0, 0) : NULL;
}

/* A Java file lies in the directories of its package, which is what comes before the class and the method. */
static char *complete_path(const char *path, const char *function) {
    g_autofree char *as_path = g_strdelimit(g_strdup(function), ".", '/');
    g_autofree char *class = g_path_get_dirname(as_path), *package = g_path_get_dirname(class);

    return strchr(path, '/') || g_str_equal(package, ".") ? g_strdup(path) : g_build_filename(package, path, NULL);
}

static size_t count_same_ending(const char *a, const char *b) {
    size_t count = 0;

    for (const char *in_a = a + strlen(a), *in_b = b + strlen(b); in_a > a && in_b > b && *--in_a == *--in_b;)
        count++;
    return count;
}

/* The file of that name whose path ends most like the one that is wanted. */
static char *search(char *const *directories, const char *path, const char **fault) {
    FTS *walk = fts_open(directories, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    char *best = NULL;
    FTSENT *entry;

    for (int i = 0; walk && i < MAX_SEARCHED && (entry = fts_read(walk)); i++) {
        if (entry->fts_info == FTS_D && entry->fts_level && *entry->fts_name == '.')
            fts_set(walk, entry, FTS_SKIP);
        if (!g_str_equal(basename(entry->fts_path), basename(path)) ||
            (best && count_same_ending(entry->fts_path, path) <= count_same_ending(best, path)))
            continue;
        g_free(best);
        best = g_strdup(entry->fts_path);
    }
    if (walk && fts_read(walk))
        *fault = TOO_MANY;
    if (walk)
        fts_close(walk);
    return best;
}

char **source_text_load(const char *path, const char *function, char *const *directories, const char **ret_fault) {
    const char *fault = ABSENT;
    g_autofree char *whole = complete_path(path, function);
    g_autofree char *found = directories ? search(directories, whole, &fault) : NULL;
    char **lines = load(found ? found : whole, &fault);

    for (const char *const *usual = (const char *[]){"src/main/java", "src", NULL}; *usual && !lines; usual++) {
        g_autofree char *within = g_build_filename(*usual, whole, NULL);
        lines = load(within, &fault);
    }
    if (!lines)
        *ret_fault = fault;
    return lines;
}
