#include <stdio.h>

#include "commands.h"
#include "function_choice.h"
#include "message.h"
#include "source.h"
#include "summary.h"
#include "tally.h"
#include "tree_view.h"

static int read_min(char *text, double *ret_percent) {
    char *end;

    *ret_percent = g_ascii_strtod(g_strdelimit(text, ",", '.'), &end);
    if (end == text || end[strspn(end, " %")] || !(*ret_percent >= 0 && *ret_percent <= 100))
        return message_usage("--min must be a share from 0 to 100 percent, not '%s'", text);
    return 0;
}

static int show(const Question *question, const Source *source, TreeShape shape, double min_percent) {
    /* A pattern may also be meant for a file or a binary. */
    if (shape.start && !source->profile->message->n_samples && source->profile->n_sieved &&
        function_check_pattern(source->profile, shape.start) < 0)
        return -ENOENT;
    g_autoptr(json_t) report = tree_view_report(source->profile, source->value_index, shape, min_percent);
    if (shape.start && !json_array_size(json_object_get(report, "rows"))) {
        json_decref(report);
        report = tree_view_report(source->profile, source->value_index, (TreeShape){shape.is_inverted}, min_percent);
    }
    if (question->wants_json) {
        sheet_print_json(report);
    } else if (source->profile->message->n_samples) {
        g_autofree char *summary = summary_format(report), *text = tree_view_format(report);
        printf("%s\n\n%s", summary, text);
    }
    return 0;
}

int command_tree(char **argv, const char *summary) {
    g_autofree char *min = NULL;
    gboolean is_inverted = false;
    const GOptionEntry options[] = {
        {"inverted", 0, 0, G_OPTION_ARG_NONE, &is_inverted, "From the leaves to their callers", NULL},
        TEXT_OPTION("min", 0, &min, "Leave out branches below this share of the tree (0.5)", "PERCENT"),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Question) question = {0};
    Wire__Detail detail = grouping_detail(GROUPINGS);
    double min_percent = DEFAULT_MIN_PERCENT;
    Source source;

    int r = question_parse(argv, summary, ASKS_REPORT, options, &question);
    if (r >= 0 && min)
        r = read_min(min, &min_percent);
    if (r < 0)
        return r;
    question_set_detail(&question, &detail);
    r = source_open(&source, &question, question.wants_json);
    if (r >= 0)
        r = show(&question, &source, (TreeShape){is_inverted, question.sieve.focus}, min_percent);
    return source_close(&source, r);
}
