#include "sieve.h"

#include "message.h"

enum {
    FOCUSED = 1,
    IGNORED = 2,
    HIDDEN = 4,
    JUDGED = 8,
};

int sieve_parse(const char *option, const char *text, GRegex **ret) {
    g_autoptr(GError) error = NULL;

    if (text && !*text)
        return message_usage("%s is empty", option);
    if (text && !(*ret = g_regex_new(text, G_REGEX_OPTIMIZE | G_REGEX_RAW, 0, &error)))
        return message_usage("%s: %s (put \\ before a character that is meant as it is)", option, error->message);
    return 0;
}

void sieve_clear(Sieve *sieve) {
    g_clear_pointer(&sieve->focus, g_regex_unref);
    g_clear_pointer(&sieve->ignore, g_regex_unref);
    g_clear_pointer(&sieve->hide, g_regex_unref);
}

bool sieve_matches(const GRegex *pattern, const char *text) {
    return pattern && (g_str_equal(g_regex_get_pattern(pattern), text) || g_regex_match(pattern, text, 0, NULL));
}

typedef struct {
    const Sieve *sieve;
    const Profile *profile;
    uint8_t *verdicts; /* by string */
} Judge;

static unsigned judge_text(const Judge *judge, int64_t index) {
    const char *text = profile_text(judge->profile, index);

    if (index && !judge->verdicts[index])
        judge->verdicts[index] = JUDGED | sieve_matches(judge->sieve->focus, text) * FOCUSED |
                                 sieve_matches(judge->sieve->ignore, text) * IGNORED |
                                 sieve_matches(judge->sieve->hide, text) * HIDDEN;
    return judge->verdicts[index];
}

/* Takes out the lines that are hidden. The location is hidden if none is left. */
static unsigned judge_location(const Judge *judge, Pprof__Location *location) {
    const Pprof__Profile *message = judge->profile->message;
    unsigned verdict = location->mapping ? judge_text(judge, message->mappings[location->mapping - 1]->file) : 0;
    size_t n_kept = 0;

    for (size_t i = 0; i < location->n_lines; i++) {
        const Pprof__Function *function = message->functions[location->lines[i]->function - 1];
        unsigned own = judge_text(judge, function->name) | judge_text(judge, function->file);
        verdict |= own & ~HIDDEN;
        if (!(own & HIDDEN))
            location->lines[n_kept++] = location->lines[i];
    }
    verdict |= location->n_lines && !n_kept ? HIDDEN : 0;
    location->n_lines = n_kept;
    return verdict;
}

static bool keeps_sample(const Sieve *sieve, const uint8_t *verdicts, Pprof__Sample *sample) {
    unsigned verdict = sieve->focus ? 0 : FOCUSED;
    size_t n_before = sample->n_locations;

    sample->n_locations = 0;
    for (size_t i = 0; i < n_before; i++) {
        verdict |= verdicts[sample->locations[i] - 1];
        if (!(verdicts[sample->locations[i] - 1] & HIDDEN))
            sample->locations[sample->n_locations++] = sample->locations[i];
    }
    return (verdict & (FOCUSED | IGNORED)) == FOCUSED && (sample->n_locations || !n_before);
}

void sieve_apply(const Sieve *sieve, Profile *profile) {
    Pprof__Profile *message = profile->message;

    if (!sieve_is_given(sieve))
        return;
    g_autofree uint8_t *texts = g_new0(uint8_t, message->n_strings),
                       *verdicts = g_new(uint8_t, message->n_locations + 1);
    size_t n_before = message->n_samples;
    for (size_t i = 0; i < message->n_locations; i++)
        verdicts[i] = judge_location(&(Judge){sieve, profile, texts}, message->locations[i]);
    message->n_samples = 0;
    for (size_t i = 0; i < n_before; i++) {
        Pprof__Sample *sample = message->samples[i];
        if (!keeps_sample(sieve, verdicts, sample))
            continue;
        message->samples[i] = message->samples[message->n_samples];
        message->samples[message->n_samples++] = sample;
    }
    profile->n_sieved += n_before - message->n_samples;
}
