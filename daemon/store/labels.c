#include "labels.h"

#include <fnmatch.h>

#include "framing.h"

enum {
    SHORT_ID_DIGITS = 12 /* as runtimes print one. A name such as `db` must not pass for the start of an id. */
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

const char *labels_get(const Labels *labels, const char *key) {
    for (char **pair = labels ? labels->texts : NULL; pair && *pair; pair += 2)
        if (g_str_equal(pair[0], key))
            return pair[1];
    return NULL;
}

static bool matches(const char *pattern, const char *text, int flags) {
    return !text ? g_str_equal(pattern, NO_LABEL) : (g_str_equal(pattern, text) || fnmatch(pattern, text, FNM_NOESCAPE | flags) == 0);
}

bool labels_match_unit(const Labels *labels, const char *pattern) {
    const char *unit = labels_get(labels, LABEL_UNIT);
    const char *path = labels_get(labels, LABEL_CGROUP);
    g_autofree char *service = g_strconcat(pattern, ".service", NULL);

    if (!unit || !path || !g_str_has_suffix(pattern, ".slice"))
        return matches(pattern, unit, 0) || matches(service, unit, 0);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name && !g_str_equal(*name, unit); name++)
        if (matches(pattern, *name, 0))
            return true;
    return false;
}

bool labels_match_container(const Labels *labels, const char *pattern) {
    const char *id = labels_get(labels, LABEL_CONTAINER_ID);

    return matches(pattern, labels_get(labels, LABEL_CONTAINER), 0) ||
           (id && strlen(pattern) >= SHORT_ID_DIGITS && g_str_has_prefix(id, pattern));
}

bool labels_match_cgroup(const Labels *labels, const char *pattern) {
    return g_str_equal(pattern, "/") ||
           matches(pattern, labels_get(labels, LABEL_CGROUP), FNM_PATHNAME | FNM_LEADING_DIR);
}
