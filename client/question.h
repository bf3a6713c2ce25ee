/* The options that commands share: whose samples, from when, and of what kind. */
#pragma once

#include "framing.h"
#include "kind.h"
#include "sieve.h"

/* Which of them a command takes. All take --socket. */
typedef enum {
    ASKS_WHOSE = 1 << 0,
    ASKS_PAST = 1 << 1,
    ASKS_SAMPLES = 1 << 2,                /* --kind, --frequency and the sieve */
    ASKS_PROFILE = ASKS_SAMPLES | 1 << 3, /* and --seconds, -i and a command */
    ASKS_JSON = 1 << 4,
    ASKS_REPORT = ASKS_WHOSE | ASKS_PAST | ASKS_PROFILE | ASKS_JSON,
} Asks;

typedef struct {
    const char *usage; /* set it beforehand if the command takes arguments that are no options */
    char **arguments;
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
    Sieve sieve;
    /* What the report needs. */
    Wire__Detail *detail; /* NULL for everything */
    gboolean wants_lines; /* of native code */
    bool wants_every_kind;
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

/* Borrows the detail, and adds what the question itself needs. */
void question_set_detail(Question *question, Wire__Detail *detail);

/* Of its window, if that is known beforehand, and else of the usual one. */
int64_t question_length_ns(const Question *question);

/* It borrows from the question. */
Wire__Query question_query(const Question *question);
