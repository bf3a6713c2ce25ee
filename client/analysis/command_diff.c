#include <stdio.h>

#include "clock.h"
#include "commands.h"
#include "difference.h"
#include "message.h"
#include "source.h"
#include "summary.h"

static const char *const BASE_OPTIONS[] = {"pid", "comm", "unit", "container", "since", "until"};

typedef struct {
    char *by, *sort, *limit;
    char *base[G_N_ELEMENTS(BASE_OPTIONS)];
} Options;

static void options_clear(Options *options) {
    g_free(options->by);
    g_free(options->sort);
    g_free(options->limit);
    for (size_t i = 0; i < G_N_ELEMENTS(options->base); i++)
        g_free(options->base[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* The options that begin with --base are read as those without it are. */
static int read_base(const Options *options, Question *given) {
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_null_terminated(0, g_free, TRUE);

    g_ptr_array_add(arguments, g_strdup("diff"));
    for (size_t i = 0; i < G_N_ELEMENTS(BASE_OPTIONS); i++)
        if (options->base[i])
            g_ptr_array_add(arguments, g_strdup_printf("--%s=%s", BASE_OPTIONS[i], options->base[i]));
    g_autofree char **argv = g_memdup2(arguments->pdata, (arguments->len + 1) * sizeof(char *));
    return question_parse(argv, "", ASKS_WHOSE | ASKS_PAST, NULL, given);
}

/* Makes `base` from the question, which it borrows from. What is not given is the same, or else the window before. */
static int choose_sides(Question *question, const Question *given, Question *base) {
    const Wire__Selection *whose = &given->selection;
    bool has_whose = whose->n_pids || *whose->comm || *whose->unit || *whose->container;
    bool has_when = given->since_ns || given->until_ns;
    guint n_files = g_strv_length(question->arguments);
    int64_t until_ns = question->until_ns ? question->until_ns : (int64_t)clock_read_ns(CLOCK_REALTIME);
    int64_t length_ns = question_length_ns(question);

    if (n_files + (question->input != NULL) > 2 || (n_files && has_when) ||
        (n_files == 2 && (question->since_ns || question->until_ns || question->duration_ns || question->command)))
        return message_usage("there are more than two sides (give two files, or a file and a time, or two times)");
    if (!n_files && (question->command || (question->input && (has_when || !has_whose))))
        return message_usage("what is it to be compared with? (give a file first, or use `profctl compare`)");
    if (n_files == 2)
        question->input = g_strdup(question->arguments[1]);
    *base = *question;
    base->selection = has_whose ? *whose : question->selection;
    if (n_files) {
        /* The file is of other processes than those that are running. */
        base->selection = question->input ? base->selection : *whose;
        base->input = question->arguments[0];
    } else if (has_when || !has_whose) {
        int64_t start_ns = question->duration_ns ? until_ns : until_ns - length_ns;
        /* The same processes at the same time would be on both sides. */
        int64_t latest_ns = !has_whose && given->since_ns < start_ns ? start_ns : INT64_MAX;

        base->until_ns = given->until_ns   ? given->until_ns
                         : given->since_ns ? MIN(given->since_ns + length_ns, latest_ns)
                                           : start_ns;
        base->since_ns = given->since_ns ? given->since_ns : base->until_ns - length_ns;
        base->duration_ns = base->frequency_hz = 0;
    }
    return 0;
}

static int read_side(const Question *question, Series *series, json_t **ret_summary) {
    Wire__Detail detail = grouping_detail(series->ranking->grouping);
    Question own = *question;
    Source source;

    detail.step_ns = series_step_ns(question_length_ns(question));
    question_set_detail(&own, &detail);
    own.wants_lines = series->ranking->grouping->by_line;
    int r = source_open(&source, &own, question->wants_json);
    if (r >= 0) {
        series_add_window(series, source.profile, source.value_index);
        *ret_summary = summary_report(source.profile, source.value_index);
    }
    return source_close(&source, r);
}

static void print(const json_t *report) {
    g_autofree char *before = summary_format(json_object_get(report, "before")),
                    *after = summary_format(json_object_get(report, "after"));
    const char *unit = sheet_string(json_object_get(report, "after"), "unit");
    const json_t *overall = json_object_get(report, "overall"), *rate = json_object_get(overall, "rate");
    bool is_real = json_is_true(json_object_get(overall, "is_real"));

    printf("Before  %s\nAfter   %s\n", before, after);
    if (sheet_real(rate, "before"))
        printf("In all  %+.1f%% +-%.1f a second%s\n", 100 * sheet_real(rate, "change") / sheet_real(rate, "before"),
               100 * sheet_real(rate, "margin") / sheet_real(rate, "before"),
               is_real ? "" : ", which noise could explain");
    if (!is_real && !sheet_number(report, "real_count") && json_is_true(json_object_get(report, "has_margins")))
        puts("\nNo measurable difference.");
    difference_print(report, unit, "s");
}

static int compare_sides(const Question *base, const Question *question, const Ranking *ranking) {
    g_auto(Series) before = series_make(ranking);
    g_auto(Series) after = series_make(ranking);
    g_autoptr(json_t) first = NULL, second = NULL;

    int r = read_side(base, &before, &first);
    if (r >= 0)
        r = read_side(question, &after, &second);
    if (r < 0)
        return r;
    if (!json_equal(json_object_get(first, "type"), json_object_get(second, "type")) ||
        !json_equal(json_object_get(first, "unit"), json_object_get(second, "unit")))
        return message_fail(-EINVAL, "one side weighs %s in %s, and the other %s in %s (give --kind, or two of a kind)",
                            sheet_string(first, "type"), sheet_string(first, "unit"), sheet_string(second, "type"),
                            sheet_string(second, "unit"));
    g_autoptr(json_t) report = difference_report(&before, &after, ranking->limit);
    json_object_set(report, "before", first);
    json_object_set(report, "after", second);
    (question->wants_json ? sheet_print_json : print)(report);
    return 0;
}

int command_diff(char **argv, const char *summary) {
    g_auto(Options) options = {0};
    const GOptionEntry entries[] = {
        TEXT_OPTION("base-pid", 0, &options.base[0], "Compare with these processes", "PID[,PID...]"),
        TEXT_OPTION("base-comm", 0, &options.base[1], "With processes of this name", "NAME"),
        TEXT_OPTION("base-unit", 0, &options.base[2], "With this unit", "UNIT"),
        TEXT_OPTION("base-container", 0, &options.base[3], "With this container", "CONTAINER"),
        TEXT_OPTION("base-since", 0, &options.base[4], "With the window from this time (the one just before)", "TIME"),
        TEXT_OPTION("base-until", 0, &options.base[5], "With the window up to this time", "TIME"),
        TEXT_OPTION("by", 0, &options.by, "Compare functions, or anything else that `top` ranks by", "WHAT"),
        TEXT_OPTION("sort", 0, &options.sort, "Compare their self or their total weight", "KEY"),
        TEXT_OPTION("limit", 'n', &options.limit, "Print this many rows, or all for 0 (30; with --json, all)", "N"),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Question) question = {.usage = "[BEFORE-FILE [AFTER-FILE]]"};
    g_auto(Question) given = {0};
    Question base;
    Ranking ranking;

    int r = question_parse(argv, summary, ASKS_REPORT, entries, &question);
    if (r >= 0)
        r = ranking_parse(options.by, options.sort, options.limit, question.wants_json, &ranking);
    if (r >= 0)
        r = read_base(&options, &given);
    if (r >= 0)
        r = choose_sides(&question, &given, &base);
    return r < 0 ? r : compare_sides(&base, &question, &ranking);
}
