#include <stdio.h>

#include "commands.h"
#include "function_choice.h"
#include "listing.h"
#include "message.h"
#include "native_lines.h"
#include "source.h"
#include "summary.h"
#include "tally.h"

static int show(const Question *question, Source *source, char *const *directories, bool wants_asm) {
    g_autofree char *function = NULL;
    const char *typed = g_strstrip(question->arguments[0]);

    /* Debug information is slow to read, and has nothing to add to a Java method. */
    if (!question->wants_lines && !function_is_java(source->profile, typed))
        native_lines_add(source->profile);
    int r = function_choose(source->profile, typed, &function);
    if (r < 0)
        return r;
    g_auto(Annotation) annotation = annotation_make(source->profile, source->value_index, function);
    g_autoptr(json_t) report = summary_report(source->profile, source->value_index);
    double whole = (double)sheet_number(report, "total");
    json_t *own = json_pack("{ss sI so sI so}", "name", function, "self", (json_int_t)annotation.self, "self_percent",
                            sheet_percent((double)annotation.self, whole), "total", (json_int_t)annotation.total,
                            "total_percent", sheet_percent((double)annotation.total, whole));
    json_t *body = wants_asm ? listing_make(&annotation, &source->link) : annotation_by_line(&annotation, directories);
    json_object_update_new(report, json_pack("{so so}", "function", own, wants_asm ? "pieces" : "files", body));
    if (question->wants_json) {
        sheet_print_json(report);
        return 0;
    }
    g_autofree char *summary = summary_format(report);
    puts(summary);
    sheet_print_line("%s has %.1f%% of it, and %.1f%% with its callees. The shares below are of the latter.", function,
                     sheet_real(own, "self_percent"), sheet_real(own, "total_percent"));
    (wants_asm ? listing_print : annotation_print_lines)(body);
    return 0;
}

int command_annotate(char **argv, const char *summary) {
    g_auto(GStrv) directories = NULL;
    gboolean wants_asm = false;
    const GOptionEntry options[] = {
        {"asm", 0, 0, G_OPTION_ARG_NONE, &wants_asm, "Show its instructions instead", NULL},
        {"source", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &directories, "Look for its source below here", "DIR"},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Question) question = {.usage = "FUNCTION"};
    Wire__Detail detail = grouping_detail(&(Grouping){.by_line = true});
    Source source;

    int r = question_parse(argv, summary, ASKS_REPORT, options, &question);
    if (r >= 0 && (g_strv_length(question.arguments) != 1 || !*question.arguments[0]))
        r = message_usage("which function? (give one name, as `profctl top` shows it)");
    for (char **directory = directories; r >= 0 && directory && *directory; directory++)
        if (access(*directory, F_OK) < 0)
            r = message_fail(-errno, "cannot look for source in %s: %s", *directory, g_strerror(errno));
    if (r < 0)
        return r;
    detail.with_compile_ids = wants_asm;
    question_set_detail(&question, &detail);
    question.wants_lines = sieve_is_given(&question.sieve); /* which goes by inlined functions too */
    r = source_open(&source, &question, question.wants_json);
    if (r >= 0)
        r = show(&question, &source, directories, wants_asm);
    return source_close(&source, r);
}
