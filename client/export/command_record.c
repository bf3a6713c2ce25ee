#include <unistd.h>

#include "clock.h"
#include "commands.h"
#include "folded.h"
#include "message.h"
#include "output.h"
#include "page.h"
#include "pprof_file.h"
#include "source.h"
#include "svg.h"
#include "views.h"

enum {
    MIN_STEP_MS = 50
};

typedef enum {
    NEEDS_ALL,
    NEEDS_FUNCTIONS, /* and no lines or labels */
    NEEDS_TIMES,     /* and labels, but no lines */
} Needs;

typedef struct {
    const char *name;
    const char *endings[4];
    bool is_text;
    GBytes *(*encode)(const Profile *profile, int value_index);
    const char *usual_path;
    Needs needs;
} Format;

static const Format FORMATS[] = {
    {"pprof", {NULL}, false, pprof_file_encode, "profile.pb.gz", NEEDS_ALL},
    {"folded", {".folded", ".collapsed", ".txt"}, true, folded_encode, "-", NEEDS_FUNCTIONS},
    {"html", {".html", ".htm"}, true, page_encode, "profile.html", NEEDS_TIMES},
    {"svg", {".svg"}, true, svg_encode, "profile.svg", NEEDS_FUNCTIONS},
};

static const Format *choose_format(const char *name, const char *path) {
    g_autofree char *lower = g_ascii_strdown(path, -1);

    for (const Format *format = FORMATS; format < FORMATS + G_N_ELEMENTS(FORMATS); format++) {
        if (name && g_ascii_strcasecmp(name, format->name) == 0)
            return format;
        for (const char *const *ending = format->endings; !name && *ending; ending++)
            if (g_str_has_suffix(lower, *ending))
                return format;
    }
    return name ? NULL : FORMATS;
}

static Wire__Detail choose_detail(const Format *format, const Question *question) {
    int64_t step_ms = question->command ? 0 : question_length_ns(question) / TIMELINE_STEPS / (int64_t)NS_PER_MS;
    Wire__Detail detail = WIRE__DETAIL__INIT;

    /* Inlined native functions are found by their offsets, and their files by the process. */
    detail.no_lines = format->needs != NEEDS_ALL && !question->wants_lines;
    detail.only_labels = format->needs == NEEDS_FUNCTIONS && !question->wants_lines;
    detail.step_ns = format->needs == NEEDS_TIMES ? MAX(step_ms, MIN_STEP_MS) * NS_PER_MS : 0;
    return detail;
}

int command_record(char **argv, const char *summary) {
    g_autofree char *given_path = NULL;
    g_autofree char *format_name = NULL;
    gboolean wants_lines = false;
    const GOptionEntry options[] = {
        TEXT_OPTION("output", 'o', &given_path, "Write here, or to standard output for - (profile.pb.gz)", "FILE"),
        TEXT_OPTION("format", 0, &format_name, "pprof, folded, html or svg (by the file's ending, or else pprof)",
                    "FORMAT"),
        {"lines", 0, 0, G_OPTION_ARG_NONE, &wants_lines, "Add the lines and inlined functions of native code", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Question) question = {0};
    Source source;

    int r = question_parse(argv, summary, ASKS_WHOSE | ASKS_PAST | ASKS_PROFILE, options, &question);
    if (r < 0)
        return r;
    const Format *format = choose_format(format_name, given_path ? given_path : "");
    if (!format)
        return message_usage("there is no format '%s' (--format takes pprof, folded, html, svg)", format_name);
    const char *path = given_path ? given_path : format->usual_path;
    bool to_stdout = g_str_equal(path, "-");
    if (!*path)
        return message_usage("-o is empty");
    if (to_stdout && !format->is_text && isatty(STDOUT_FILENO))
        return message_usage("pprof is binary, and would garble the terminal (redirect it, or give -o FILE)");
    r = output_check(path);
    if (r < 0)
        return r;

    question.wants_lines = wants_lines;
    Wire__Detail detail = choose_detail(format, &question);
    question.detail = &detail;
    r = source_open(&source, &question, to_stdout);
    if (r >= 0) {
        g_autoptr(GBytes) bytes = format->encode(source.profile, source.value_index);

        r = output_write(path, bytes);
    }
    if (r >= 0 && !to_stdout && (!given_path || isatty(STDERR_FILENO)))
        message_print("wrote %s", path);
    return source_close(&source, r);
}
