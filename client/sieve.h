/* --focus, --ignore and --hide. As in pprof, a frame matches by its function's name, its source file or its binary. */
#pragma once

#include "profile.h"

/* Each is NULL unless it was given. */
typedef struct {
    GRegex *focus;
    GRegex *ignore;
    GRegex *hide;
} Sieve;

/* `text` may be NULL. */
int sieve_parse(const char *option, const char *text, GRegex **ret);
void sieve_clear(Sieve *sieve);

static inline bool sieve_is_given(const Sieve *sieve) {
    return sieve->focus || sieve->ignore || sieve->hide;
}

/* A name also matches itself, so that one that is pasted needs no escapes. */
bool sieve_matches(const GRegex *pattern, const char *text);

/* Shares stay those of the whole profile. */
void sieve_apply(const Sieve *sieve, Profile *profile);
