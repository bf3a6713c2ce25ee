/* Where a process runs, as keys with texts. Immutable, and counted by reference. NULL is the empty set. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define LABEL_CGROUP "cgroup"
#define LABEL_UNIT "unit"
#define LABEL_CONTAINER "container" /* its name, or else its id */
#define LABEL_CONTAINER_ID "container_id"
#define LABEL_POD "pod"

typedef struct {
    char **texts; /* a key and its value in turn, and NULL after the last */
} Labels;

/* Leaves out a pair whose value is NULL. */
Labels *labels_new(const char *const *texts, size_t n_pairs);
Labels *labels_ref(Labels *labels);
void labels_unref(Labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Labels, labels_unref)

size_t labels_size_bytes(const Labels *labels);

/* NULL if it is absent. */
const char *labels_get(const Labels *labels, const char *key);

/* A unit's name, or that of a slice around it. `.service` may be left out, and it may have wildcards. */
bool labels_match_unit(const Labels *labels, const char *pattern);

/* A container's name, which may have wildcards, or at least 12 digits of its id. */
bool labels_match_container(const Labels *labels, const char *pattern);

/* Whether the pattern is for a name, and the container's name could not be found. */
bool labels_may_match_container(const Labels *labels, const char *pattern);

/* A cgroup's path, or that of one above it. It may have wildcards. */
bool labels_match_cgroup(const Labels *labels, const char *pattern);
