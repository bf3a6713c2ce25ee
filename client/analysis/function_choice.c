#include "function_choice.h"

#include <errno.h>

#include "frame_names.h"
#include "message.h"
#include "sieve.h"
#include "sorted.h"

enum {
    MAX_SUGGESTIONS = 5,
    MAX_COMPARED_LENGTH = 200,
};

typedef struct {
    const char *name;
    size_t distance;
} Candidate;

/* The fewest edits that make the text a part of the name, whatever their case. */
static size_t distance_within(const char *text, const char *name) {
    size_t length = strnlen(text, MAX_COMPARED_LENGTH), edits[MAX_COMPARED_LENGTH + 1], fewest = length;

    for (size_t i = 0; i <= length; i++)
        edits[i] = i;
    for (const char *letter = name; *letter; letter++) {
        for (size_t i = 1, diagonal = 0; i <= length; i++) {
            size_t changed = diagonal + (g_ascii_tolower(text[i - 1]) != g_ascii_tolower(*letter));
            diagonal = edits[i];
            edits[i] = MIN(changed, MIN(edits[i], edits[i - 1]) + 1);
        }
        fewest = MIN(fewest, edits[length]);
    }
    return fewest;
}

static int compare_candidates(const void *a, const void *b) {
    const Candidate *first = a, *second = b;

    return 2 * SORTED_COMPARE(first->distance, second->distance) +
           SORTED_COMPARE(strlen(first->name), strlen(second->name));
}

static int suggest(const FrameNames *names, const char *typed, bool is_ambiguous) {
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    g_autoptr(GString) nearest = g_string_new(NULL);

    for (guint i = 0; i < names->names->len; i++) {
        const char *name = g_array_index(names->names, FrameName, i).name;
        g_array_append_vals(candidates, &(Candidate){name, distance_within(typed, name)}, 1);
    }
    g_array_sort(candidates, compare_candidates);
    const Candidate *all = (const Candidate *)candidates->data;
    for (guint i = 0; i < MIN(candidates->len, MAX_SUGGESTIONS) && all[i].distance <= all[0].distance + !is_ambiguous;
         i++)
        g_string_append_printf(nearest, "%s%s", i ? ", " : " (the nearest are ", all[i].name);
    return message_fail(-ENOENT, "%s '%s' has samples%s%s",
                        is_ambiguous ? "more than one function named" : "no function named", typed, nearest->str,
                        nearest->len ? ")" : "");
}

/* Returns how many it could mean. */
static unsigned find(const FrameNames *names, const char *typed, uint32_t *ret_number) {
    unsigned n_found = 0;

    for (guint i = 0; i < names->names->len; i++) {
        const char *name = g_array_index(names->names, FrameName, i).name;
        if (!g_str_has_suffix(name, typed))
            continue;
        size_t n_before = strlen(name) - strlen(typed);
        if (n_before && !strchr(".:", name[n_before - 1]))
            continue;
        *ret_number = i;
        if (!n_before)
            return 1;
        n_found++;
    }
    return n_found;
}

int function_choose(const Profile *profile, const char *typed, char **ret_name) {
    g_autoptr(FrameNames) names = frame_names_new(profile, false);
    uint32_t number = 0;
    unsigned n_found = find(names, typed, &number);

    if (n_found != 1)
        return suggest(names, typed, n_found);
    *ret_name = g_strdup(g_array_index(names->names, FrameName, number).name);
    return 0;
}

bool function_is_java(const Profile *profile, const char *typed) {
    g_autoptr(FrameNames) names = strchr(typed, '.') ? frame_names_new(profile, false) : NULL;
    uint32_t number = 0;

    if (!names || find(names, typed, &number) != 1)
        return false;
    for (size_t i = 0; i < profile->message->n_locations; i++)
        for (uint32_t at = names->starts[i]; at < names->starts[i + 1]; at++)
            if (g_array_index(names->numbers, uint32_t, at) == number)
                return names->tiers[i] == TIER_INTERPRETED || names->tiers[i] == TIER_C1 || names->tiers[i] == TIER_C2;
    return false;
}

int function_check_pattern(const Profile *profile, const GRegex *pattern) {
    g_autoptr(FrameNames) names = frame_names_new(profile, false);

    for (guint i = 0; i < names->names->len; i++)
        if (sieve_matches(pattern, g_array_index(names->names, FrameName, i).name))
            return 0;
    return suggest(names, g_regex_get_pattern(pattern), false);
}
