#include "cgroup_layout.h"

#include <glib.h>

static char *extract(const char *pattern, const char *path) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return path && g_regex_match(regex, path, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

char *cgroup_layout_unit(const char *path) {
    /* A container's own systemd makes units too, but not the machine's. */
    return extract("^(?:/(?![^/]*[0-9a-f]{64}/)[^/]+)*?/_?([^/]+\\.(?:service|scope|socket|mount|swap))(?:/|$)", path);
}

char *cgroup_layout_container(const char *path) {
    char *id = extract("^.*/(?![^/]*conmon)(?:[^/]*[-:])?([0-9a-f]{64})(?:\\.scope)?(?:/|$)", path);

    if (id)
        return id;
    g_autofree char *name =
        extract("/(?|systemd-nspawn@([^/]+)\\.service|machine-([^/]+)\\.scope)/payload(?:/|$)", path);
    g_auto(GStrv) parts = name ? g_strsplit(name, "\\x2d", -1) : NULL;
    return parts ? g_strjoinv("-", parts) : NULL;
}

char *cgroup_layout_pod(const char *path) {
    /* That of a static pod is a bare hash. */
    char *uid = extract("kubepods.*[-/]pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})(?:[./]|$)", path);

    return uid ? g_strdelimit(uid, "_", '-') : NULL;
}

char *cgroup_layout_user(const char *path) {
    return extract("/user-(\\d{1,9})\\.slice/", path);
}
