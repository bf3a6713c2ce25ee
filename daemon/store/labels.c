#include "labels.h"

#include <fnmatch.h>

#include "label_match.h"

enum {
    ID_DIGITS = 64,
    SHORT_ID_DIGITS = 12, /* as runtimes print one. A name such as `db` must not pass for the start of an id. */
};

Labels *labels_new(const char *const *texts, size_t n_pairs) {
    Labels *labels = g_atomic_rc_box_new(Labels);
    char **next = labels->texts = g_new0(char *, 2 * n_pairs + 1);

    for (const char *const *pair = texts; pair < texts + 2 * n_pairs; pair += 2) {
        if (pair[1]) {
            *next++ = g_strdup(pair[0]);
            *next++ = g_strdup(pair[1]);
        }
    }
    return labels;
}

Labels *labels_ref(Labels *labels) {
    return labels ? g_atomic_rc_box_acquire(labels) : NULL;
}

static void labels_clear(void *labels) {
    g_strfreev(((Labels *)labels)->texts);
}

void labels_unref(Labels *labels) {
    if (labels)
        g_atomic_rc_box_release_full(labels, labels_clear);
}

size_t labels_size_bytes(const Labels *labels) {
    size_t size_bytes = sizeof *labels;

    for (char **text = labels->texts; *text; text++)
        size_bytes += sizeof *text + strlen(*text) + 1;
    return size_bytes;
}

const char *labels_get(const Labels *labels, const char *key) {
    for (char **pair = labels ? labels->texts : NULL; pair && *pair; pair += 2)
        if (g_str_equal(pair[0], key))
            return pair[1];
    return NULL;
}

bool labels_match_unit(const Labels *labels, const char *pattern) {
    return label_match_unit(pattern, labels_get(labels, LABEL_UNIT), labels_get(labels, LABEL_CGROUP));
}

bool labels_match_container(const Labels *labels, const char *pattern) {
    const char *id = labels_get(labels, LABEL_CONTAINER_ID);

    return label_match(pattern, labels_get(labels, LABEL_CONTAINER), 0) ||
           (id && strlen(pattern) >= SHORT_ID_DIGITS && g_str_has_prefix(id, pattern));
}

bool labels_may_match_container(const Labels *labels, const char *pattern) {
    const char *id = labels_get(labels, LABEL_CONTAINER_ID);
    bool is_id = strlen(pattern) >= SHORT_ID_DIGITS && !pattern[strspn(pattern, "0123456789abcdef")];

    return !is_id && id && strlen(id) == ID_DIGITS && g_str_equal(id, labels_get(labels, LABEL_CONTAINER));
}

bool labels_match_cgroup(const Labels *labels, const char *pattern) {
    return g_str_equal(pattern, "/") ||
           label_match(pattern, labels_get(labels, LABEL_CGROUP), FNM_PATHNAME | FNM_LEADING_DIR);
}
