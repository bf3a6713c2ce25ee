#include <math.h>
#include <stdio.h>

#include "commands.h"
#include "difference.h"
#include "margin.h"
#include "message.h"
#include "source.h"
#include "traits.h"

#define FALSE_ALARMS 0.05 /* for both measures together */
#define COLD_SHARE 0.5

enum {
    DEFAULT_RUNS = 10,
    MAX_RUNS = 1000,
    DEFAULT_EXPLAINING_ROWS = 10,
};

typedef enum {
    TIME_WALL,
    TIME_CPU,
    N_TIMES,
} TimeId;

static const char *const TIME_NAMES[N_TIMES] = {"wall", "cpu"};

typedef struct {
    const char *command;
    Series series;
    double times_ns[N_TIMES][MAX_RUNS];
    double cold, weight; /* of its profiles: in a JVM's interpreter and compilers, and in all */
} Side;

typedef struct {
    Question *question;
    Source source;
    unsigned n_runs, n_warm_ups;
    Side sides[2];
    char *unit;
} Trial;

static void note_coldness(Side *side, const Profile *profile, int value_index) {
    g_autoptr(Traits) traits = traits_new(profile);

    for (size_t i = 0; i < profile->message->n_samples; i++) {
        const Pprof__Sample *sample = profile->message->samples[i];
        side->cold += traits_of(traits, sample).bits & (TRAIT_INTERPRETED | TRAIT_COMPILER)
                          ? (double)sample->values[value_index]
                          : 0;
        side->weight += (double)sample->values[value_index];
    }
}

/* `index` is negative for a warm-up. */
static int run_once(Trial *trial, Side *side, int index) {
    g_autofree char *script = g_strconcat("exec </dev/null >/dev/null; ", side->command, NULL);
    Source *source = &trial->source;

    trial->question->command = (char *[]){"/bin/sh", "-c", script, NULL};
    int r = child_fork(&source->child, trial->question->command, false);
    source->child.name = side->command;
    if (r >= 0)
        r = source_record(source);
    int ending = child_finish(&source->child);
    trial->question->command = NULL;
    if (source->was_interrupted)
        return message_fail(-EINTR, "interrupted");
    if (r < 0 || ending < 0 || index < 0)
        return MIN(r, ending);
    side->times_ns[TIME_WALL][index] = (double)source->child.wall_ns;
    side->times_ns[TIME_CPU][index] = (double)MAX(source->child.cpu_ns, 1);
    series_add_run(&side->series, source->profile, source->value_index);
    if (!trial->question->kind || trial->question->kind->id == KIND_CPU)
        note_coldness(side, source->profile, source->value_index);
    if (!trial->unit)
        trial->unit =
            g_strdup(profile_text(source->profile, source->profile->message->sample_types[source->value_index]->unit));
    return 0;
}

/* A B, B A, and so on, so that neither a drift nor going first favours one. */
static int run_all(Trial *trial) {
    int r = link_open_any(&trial->source.link, trial->question, getpid());

    for (int round = -(int)trial->n_warm_ups; round < (int)trial->n_runs && r >= 0; round++)
        for (int turn = 0; turn < 2 && r >= 0; turn++)
            r = run_once(trial, &trial->sides[(round ^ turn) & 1], round);
    return r;
}

/* Runs that are neighbours share the machine's mood, so it is their ratios that are averaged. */
static json_t *compare_times(const Trial *trial, TimeId id) {
    const double *a = trial->sides[0].times_ns[id], *b = trial->sides[1].times_ns[id];
    double n = trial->n_runs, mean = 0, squares = 0, mean_a = 0;

    for (unsigned i = 0; i < trial->n_runs; i++) {
        mean += log(b[i] / a[i]) / n;
        mean_a += log(a[i]) / n;
    }
    for (unsigned i = 0; i < trial->n_runs; i++)
        squares += pow(log(b[i] / a[i]) - mean, 2);
    double margin = margin_threshold(FALSE_ALARMS / N_TIMES, trial->n_runs - 1) * sqrt(squares / (n - 1) / n);
    return json_pack("{sI sI sf sf sf sb}", "a_ns", (json_int_t)exp(mean_a), "b_ns", (json_int_t)exp(mean_a + mean),
                     "ratio", exp(mean), "low", exp(mean - margin), "high", exp(mean + margin), "is_real",
                     fabs(mean) > margin);
}

static json_t *make_report(const Trial *trial, unsigned limit) {
    json_t *report = json_pack("{si ss}", "runs", trial->n_runs, "unit", trial->unit);
    bool is_real = false;

    for (int i = 0; i < 2; i++) {
        const Side *side = &trial->sides[i];
        json_object_set_new(report, i ? "b" : "a",
                            json_pack("{so so}", "command", sheet_text(side->command), "cold_percent",
                                      sheet_percent(side->cold, side->weight)));
    }
    for (TimeId id = 0; id < N_TIMES; id++) {
        json_t *times = compare_times(trial, id);
        is_real |= json_is_true(json_object_get(times, "is_real"));
        json_object_set_new(report, TIME_NAMES[id], times);
    }
    json_object_set_new(report, "is_real", json_boolean(is_real));
    json_object_set_new(report, "functions",
                        difference_report(&trial->sides[0].series, &trial->sides[1].series, limit));
    return report;
}

static void print_times(const json_t *report) {
    g_autoptr(json_t) rows = json_array();

    for (TimeId id = 0; id < N_TIMES; id++) {
        json_t *row = json_copy(json_object_get(report, TIME_NAMES[id]));
        json_object_update_new(
            row, json_pack("{ss so so ss}", "name", TIME_NAMES[id], "times",
                           json_sprintf("%.3f", sheet_real(row, "ratio")), "interval",
                           json_sprintf("%.3f to %.3f", sheet_real(row, "low"), sheet_real(row, "high")), "verdict",
                           !json_is_true(json_object_get(row, "is_real")) ? "no measurable difference"
                           : sheet_real(row, "ratio") < 1                 ? "B takes less"
                                                                          : "B takes more"));
        json_array_append_new(rows, row);
    }
    sheet_print((Column[]){{"name", "TIME"},
                           {"a_ns", "A", "nanoseconds"},
                           {"b_ns", "B", "nanoseconds"},
                           {"times", "B/A", ""},
                           {"interval", "95% INTERVAL"},
                           {"verdict", "VERDICT"},
                           {NULL}},
                rows);
}

static void print(const json_t *report) {
    const json_t *functions = json_object_get(report, "functions");

    for (int i = 0; i < 2; i++)
        sheet_print_line("%c: %s", 'A' + i, sheet_string(json_object_get(report, i ? "b" : "a"), "command"));
    printf("%lld runs of each\n\n", sheet_number(report, "runs"));
    print_times(report);
    for (int i = 0; i < 2; i++) {
        double cold_percent = sheet_real(json_object_get(report, i ? "b" : "a"), "cold_percent");
        if (cold_percent > 100 * COLD_SHARE)
            printf("\n%c spent %.0f%% of its CPU time interpreting and compiling, so this measures a JVM's start more "
                   "than "
                   "its code (give it more work).\n",
                   'A' + i, cold_percent);
    }
    if (json_is_true(json_object_get(report, "is_real")))
        difference_print(functions, sheet_string(report, "unit"), "run");
}

int command_compare(char **argv, const char *summary) {
    g_autofree char *runs = NULL, *warm_ups = NULL, *by = NULL, *sort = NULL, *limit = NULL;
    const GOptionEntry options[] = {
        TEXT_OPTION("runs", 0, &runs, "Measure each this many times (10)", "N"),
        TEXT_OPTION("warmup", 0, &warm_ups, "After running each this many times (1)", "N"),
        TEXT_OPTION("by", 0, &by, "Explain by function, or anything else that `top` ranks by", "WHAT"),
        TEXT_OPTION("sort", 0, &sort, "By their self or their total weight", "KEY"),
        TEXT_OPTION("limit", 'n', &limit, "Print this many of them, or all for 0 (10; with --json, all)", "N"),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Question) question = {.usage = "'COMMAND A' 'COMMAND B'"};
    g_autofree Trial *trial = g_new0(Trial, 1);
    Ranking ranking;

    *trial = (Trial){&question, source_make(&question), DEFAULT_RUNS, 1};
    int r = question_parse(argv, summary, ASKS_SAMPLES | ASKS_JSON, options, &question);
    if (r >= 0 && (g_strv_length(question.arguments) != 2 || !*question.arguments[0] || !*question.arguments[1]))
        r = message_usage("give two commands, each in quotes");
    if (r >= 0 && runs)
        r = question_parse_number("--runs", runs, 2, MAX_RUNS, &trial->n_runs);
    if (r >= 0 && warm_ups)
        r = question_parse_number("--warmup", warm_ups, 0, MAX_RUNS, &trial->n_warm_ups);
    if (r >= 0)
        r = ranking_parse(by, sort, limit, question.wants_json, &ranking);
    if (r < 0)
        return r;
    Wire__Detail detail = grouping_detail(ranking.grouping);
    detail.only_labels = detail.no_stacks = false;
    question.detail = &detail;
    question.wants_lines = ranking.grouping->by_line;
    for (int i = 0; i < 2; i++)
        trial->sides[i] = (Side){question.arguments[i], series_make(&ranking)};
    r = run_all(trial);
    if (r >= 0) {
        g_autoptr(json_t) report =
            make_report(trial, limit || question.wants_json ? ranking.limit : DEFAULT_EXPLAINING_ROWS);
        (question.wants_json ? sheet_print_json : print)(report);
    }
    for (int i = 0; i < 2; i++)
        series_clear(&trial->sides[i].series);
    g_free(trial->unit);
    return source_close(&trial->source, r);
}
