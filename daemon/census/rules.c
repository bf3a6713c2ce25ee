#include "rules.h"

static bool (*const MATCHERS[N_RULE_SUBJECTS])(const Labels *, const char *) = {
    labels_match_unit, labels_match_container, labels_match_cgroup};

Rules rules_copy(const Rules *rules) {
    Rules copy;

    for (int i = 0; i < N_RULE_SUBJECTS; i++) {
        copy.include[i] = g_strdupv(rules->include[i]);
        copy.exclude[i] = g_strdupv(rules->exclude[i]);
    }
    return copy;
}

void rules_clear(Rules *rules) {
    for (int i = 0; i < N_RULE_SUBJECTS; i++) {
        g_clear_pointer(&rules->include[i], g_strfreev);
        g_clear_pointer(&rules->exclude[i], g_strfreev);
    }
}

static bool has_any(char **const *lists) {
    for (int i = 0; i < N_RULE_SUBJECTS; i++)
        if (lists[i] && *lists[i])
            return true;
    return false;
}

static bool matches_any(char **const *lists, const Labels *labels) {
    for (int i = 0; i < N_RULE_SUBJECTS; i++)
        for (char **pattern = lists[i]; pattern && *pattern; pattern++)
            if (MATCHERS[i](labels, *pattern))
                return true;
    return false;
}

bool rules_exist(const Rules *rules) {
    return has_any(rules->include) || has_any(rules->exclude);
}

bool rules_admit(const Rules *rules, const Labels *labels) {
    for (char **pattern = rules->exclude[RULE_CONTAINERS]; pattern && *pattern; pattern++)
        if (labels_may_match_container(labels, *pattern))
            return false;
    return !matches_any(rules->exclude, labels) && (!has_any(rules->include) || matches_any(rules->include, labels));
}
