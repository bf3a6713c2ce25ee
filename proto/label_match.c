#include "label_match.h"

#include <fnmatch.h>
#include <glib.h>

bool label_match(const char *pattern, const char *text, int flags) {
    if (!text)
        return g_str_equal(pattern, NO_LABEL);
    return g_str_equal(pattern, text) || fnmatch(pattern, text, FNM_NOESCAPE | flags) == 0;
}

bool label_match_unit(const char *pattern, const char *unit, const char *cgroup) {
    g_autofree char *service = g_strconcat(pattern, ".service", NULL);

    if (!unit || !cgroup || !g_str_has_suffix(pattern, ".slice"))
        return label_match(pattern, unit, 0) || label_match(service, unit, 0);
    g_auto(GStrv) names = g_strsplit(cgroup, "/", -1);
    for (char **name = names; *name && !g_str_equal(*name, unit); name++)
        if (label_match(pattern, *name, 0))
            return true;
    return false;
}
