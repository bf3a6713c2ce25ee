#include <unistd.h>

#include "commands.h"
#include "live.h"
#include "message.h"
#include "source.h"

static int print_once(const Question *question, const Ranking *ranking) {
    Source source;

    int r = source_open(&source, question, question->wants_json);
    if (r < 0)
        return source_close(&source, r);
    g_autoptr(json_t) report = ranking_report(ranking, source.profile, source.value_index);
    if (question->wants_json)
        sheet_print_json(report);
    else if (source.profile->message->n_samples)
        ranking_print(report);
    return source_close(&source, 0);
}

static bool is_live(const Question *question) {
    return !question->input && !question_is_recording(question) && !question->since_ns && !question->until_ns &&
           !question->wants_json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

int command_top(char **argv, const char *summary) {
    g_autofree char *by = NULL;
    g_autofree char *sort = NULL;
    g_autofree char *limit = NULL;
    const GOptionEntry options[] = {
        TEXT_OPTION("by", 0, &by,
                    "Rank by function, line, stack, tier, class, state, holder, thread, process, container or unit",
                    "WHAT"),
        TEXT_OPTION("sort", 0, &sort, "Sort by self, total or name", "KEY"),
        TEXT_OPTION("limit", 'n', &limit, "Print this many rows, or all for 0 (30; with --json, all)", "N"),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Question) question = {0};
    Ranking ranking = {0};

    int r = question_parse(argv, summary, ASKS_REPORT, options, &question);
    if (r >= 0)
        r = ranking_parse(by, sort, limit, question.wants_json, &ranking);
    if (r < 0)
        return r;
    r = is_live(&question) && !limit ? live_run(&question, ranking) : -ENOTTY;
    Wire__Detail detail = grouping_detail(ranking.grouping);
    question_set_detail(&question, &detail);
    question.wants_lines = ranking.grouping->by_line;
    return r == -ENOTTY ? print_once(&question, &ranking) : r;
}
