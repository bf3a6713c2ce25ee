#include "spelling.h"

#include <stdbool.h>

/* `text` is a long name, perhaps with `=` and a value. */
static const GOptionEntry *find_by_name(const GOptionEntry *entries, const char *text) {
    g_autofree char *name = g_strndup(text, strcspn(text, "="));

    while (entries->long_name && !g_str_equal(entries->long_name, name))
        entries++;
    return entries->long_name ? entries : NULL;
}

static const GOptionEntry *find_by_letter(const GOptionEntry *entries, char letter) {
    while (entries->long_name && entries->short_name != letter)
        entries++;
    return entries->long_name ? entries : NULL;
}

/* Sets `*ret_wants_value` if the next word is the option's value. */
static char *correct_word(const char *word, const GOptionEntry *entries, bool *ret_wants_value) {
    const char *bare = word + strspn(word, "-");
    const GOptionEntry *named = bare > word ? find_by_name(entries, bare) : NULL;
    const GOptionEntry *lettered = bare == word + 1 && *bare ? find_by_letter(entries, *bare) : NULL;

    if (named) {
        *ret_wants_value = named->arg != G_OPTION_ARG_NONE && !strchr(bare, '=');
        return g_strconcat("--", bare, NULL);
    }
    bool has_value = lettered && lettered->arg != G_OPTION_ARG_NONE;
    *ret_wants_value = has_value && !bare[1];
    return has_value && bare[1] ? g_strconcat("--", lettered->long_name, "=", bare + 1 + (bare[1] == '='), NULL)
                                : g_strdup(word);
}

char **spelling_correct(int argc, char *const *argv, const GOptionEntry *entries) {
    char **words = g_new0(char *, argc + 1);
    bool is_value = false, has_ended = false;

    for (int i = 0; i < argc; i++) {
        has_ended |= !is_value && g_str_equal(argv[i], "--");
        if (is_value || has_ended) {
            words[i] = g_strdup(argv[i]);
            is_value = false;
        } else {
            words[i] = correct_word(argv[i], entries, &is_value);
        }
    }
    return words;
}
