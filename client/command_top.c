#include <unistd.h>

#include "commands.h"
#include "live.h"
#include "message.h"
#include "source.h"

static int read_grouping(const char *name, Ranking *ranking) {
    g_autoptr(GString) names = g_string_new(NULL);

    for (ranking->grouping = GROUPINGS; ranking->grouping->name; ranking->grouping++) {
        if (!name || g_ascii_strcasecmp(name, ranking->grouping->name) == 0)
            return 0;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", ranking->grouping->name);
    }
    return message_usage("cannot rank by '%s' (--by takes %s)", name, names->str);
}

static int read_sort(const char *name, Ranking *ranking) {
    static const char *const NAMES[] = {[SORT_SELF] = "self", [SORT_TOTAL] = "total", [SORT_NAME] = "name"};

    for (ranking->sort = 0; ranking->sort < G_N_ELEMENTS(NAMES); ranking->sort++)
        if (!name || g_ascii_strcasecmp(name, NAMES[ranking->sort]) == 0)
            return 0;
    return message_usage("cannot sort by '%s' (--sort takes self, total, name)", name);
}

static int print_once(const Question *question, const Ranking *ranking) {
    Source source;

    int r = source_open(&source, question, question->wants_json);
    if (r < 0)
        return source_close(&source, r);
    g_autoptr(json_t) report = ranking_report(ranking, source.profile, source.value_index);
    if (question->wants_json) {
        sheet_print_json(report);
    } else if (source.profile->message->n_samples) {
        g_autofree char *summary = ranking_format_summary(report);
        g_autofree char *table = ranking_format_table(report);

        printf("%s\n\n%s", summary, table);
    }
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
        TEXT_OPTION("by", 0, &by, "Rank by function, line, tier, class, thread, process, container or unit", "WHAT"),
        TEXT_OPTION("sort", 0, &sort, "Sort by self, total or name", "KEY"),
        TEXT_OPTION("limit", 'n', &limit, "Print this many rows, or all for 0 (30; with --json, all)", "N"),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Question) question = {0};
    Ranking ranking = {0};

    int r = question_parse(argv, summary, ASKS_WHOSE | ASKS_PAST | ASKS_PROFILE | ASKS_JSON, options, &question);
    if (r >= 0)
        r = read_grouping(by, &ranking);
    if (r >= 0)
        r = read_sort(sort, &ranking);
    ranking.limit = question.wants_json ? 0 : DEFAULT_ROWS;
    if (r >= 0 && limit)
        r = question_parse_number("--limit", limit, 0, INT_MAX, &ranking.limit);
    if (r < 0)
        return r;
    r = is_live(&question) && !limit ? live_run(&question, ranking) : -ENOTTY;
    Wire__Detail detail = ranking_detail(&ranking);
    question.detail = &detail;
    return r == -ENOTTY ? print_once(&question, &ranking) : r;
}
