/* The options that commands share: whose samples, from when, and of what kind. */
#pragma once

#include "framing.h"
#include "kind.h"

/* Which of them a command takes. All take --socket. */
typedef enum {
    ASKS_WHOSE = 1 << 0,
    ASKS_PAST = 1 << 1,
    ASKS_PROFILE = 1 << 2, /* --kind, --seconds, --frequency, -i and a command */
    ASKS_JSON = 1 << 3,
} Asks;

typedef struct {
    char *socket;
    gboolean wants_json;
    Wire__Selection selection;
    char *cgroup;
    char **command; /* within argv, or NULL */
    char *input;
    const Kind *kind; /* NULL unless it was given */
    int64_t since_ns; /* each is 0 unless it was given */
    int64_t until_ns;
    int64_t duration_ns;
    unsigned frequency_hz;
    gboolean is_native;
    unsigned budget_percent;
    Wire__Detail *detail; /* what the report needs, or NULL for everything */
} Question;

void question_clear(Question *question);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Question, question_clear)

/* An option with a value. GLib converts a string from the locale's encoding, but leaves a file name as it is. */
#define TEXT_OPTION(name, letter, target, help, value) \
    { name, letter, 0, G_OPTION_ARG_FILENAME, target, help, value }

/* `argv[0]` is the command's name, and `own` has its own options or is NULL. */
int question_parse(char **argv, const char *summary, Asks asks, const GOptionEntry *own, Question *question);

/* The value of an option that is a whole number from `min` to `max`. */
int question_parse_number(const char *option, const char *text, unsigned min, unsigned max, unsigned *ret);

/* Whether it asks for samples that take probes on an allocator. */
static inline bool question_needs_probes(const Question *question) {
    return question->kind && (question->kind->id == KIND_LIVE || question->is_native);
}

static inline bool question_is_recording(const Question *question) {
    return question->duration_ns || question->command || (question_needs_probes(question) && !question->input);
}

/* It borrows from the question. */
Wire__Query question_query(const Question *question);
