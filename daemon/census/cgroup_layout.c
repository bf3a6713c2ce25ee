#include "cgroup_layout.h"

#include <glib.h>

static const char *const PATTERNS[N_LAYOUT_PARTS] = {
    /* A container's own systemd makes units too, but not the machine's. */
    [LAYOUT_UNIT] = "^(?:/(?![^/]*[0-9a-f]{64}/)[^/]+)*?/_?([^/]+\\.(?:service|scope|socket|mount|swap))(?:/|$)",
    [LAYOUT_CONTAINER] = "^.*/(?![^/]*conmon)(?:[^/]*[-:])?([0-9a-f]{64})(?:\\.scope)?(?:/|$)",
    [LAYOUT_MACHINE] = "/(?|systemd-nspawn@([^/]+)\\.service|machine-([^/]+)\\.scope)/payload(?:/|$)",
    /* That of a static pod is a bare hash. */
    [LAYOUT_POD] = "kubepods.*[-/]pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})(?:[./]|$)",
    [LAYOUT_USER] = "/user-(\\d{1,9})\\.slice/",
};

struct CgroupLayout {
    GRegex *regexes[N_LAYOUT_PARTS];
};

CgroupLayout *cgroup_layout_new(void) {
    CgroupLayout *layout = g_new(CgroupLayout, 1);

    for (LayoutPart part = 0; part < N_LAYOUT_PARTS; part++)
        layout->regexes[part] = g_regex_new(PATTERNS[part], G_REGEX_RAW, 0, NULL);
    return layout;
}

void cgroup_layout_free(CgroupLayout *layout) {
    for (LayoutPart part = 0; layout && part < N_LAYOUT_PARTS; part++)
        g_regex_unref(layout->regexes[part]);
    g_free(layout);
}

char *cgroup_layout_read(const CgroupLayout *layout, LayoutPart part, const char *path) {
    g_autoptr(GMatchInfo) match = NULL;

    if (!path || !g_regex_match(layout->regexes[part], path, 0, &match))
        return NULL;
    g_autofree char *text = g_match_info_fetch(match, 1);
    if (part == LAYOUT_POD)
        g_strdelimit(text, "_", '-');
    if (part != LAYOUT_MACHINE)
        return g_steal_pointer(&text);
    g_auto(GStrv) words = g_strsplit(text, "\\x2d", -1);
    return g_strjoinv("-", words);
}
