#include "diagnosis.h"

#include "clock.h"
#include "faults.h"
#include "margin.h"
#include "sorted.h"

enum {
    MAX_FINDINGS = 10
};

static void append_word(GString *command, const char *word) {
    g_autofree char *quoted = g_shell_quote(word);

    g_string_append_printf(
        command, " %s",
        g_regex_match_simple("^[\\w./:=,+@-]+$", word, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0) ? word : quoted);
}

static void append_time(GString *command, const char *option, int64_t time_ns) {
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(time_ns / (int64_t)NS_PER_SECOND);
    g_autofree char *text = time ? g_date_time_format(time, "%FT%T") : NULL;

    g_string_append_printf(command, " %s %s", option, text ? text : "now");
}

static char *make_command(const Fault *fault, const Finding *finding, const Subject *subject,
                          const Question *question) {
    const char *next = finding->next ? finding->next : fault->next;
    const Pprof__Profile *window = subject->evidence->main.profile->message;
    GString *command = g_string_new("profctl ");
    /* A private daemon has no past to ask about, and a command's processes have ended. */
    bool runs_again = question->command && !g_str_has_prefix(next, "jvm") && !g_str_has_prefix(next, "threads") &&
                      !g_str_has_prefix(next, "ps");

    g_string_append_len(command, next, (gssize)strlen(next) - g_str_has_suffix(next, " "));
    if (g_str_has_suffix(next, " "))
        append_word(command, finding->function);
    if (!runs_again && !g_str_equal(subject->pid, "0"))
        g_string_append_printf(command, " --pid %s", subject->pid);
    if (runs_again) {
        g_string_append(command, " --");
        for (char **word = question->command; *word; word++)
            append_word(command, *word);
    } else if (question->input && (fault->scope == NEXT_OF_WINDOW || subject->evidence->lock)) {
        append_word(g_string_append(command, " -i"), question->input);
    } else if (subject->evidence->main.link.private_pid && fault->scope == NEXT_OF_WINDOW) {
        g_string_append(command, " --seconds 10");
    } else if (fault->scope != NEXT_OF_NOW) {
        append_time(command, "--since", window->time_nanos);
        append_time(command, "--until",
                    profile_add(profile_add(window->time_nanos, window->duration_nanos), NS_PER_SECOND));
    }
    return g_string_free(command, FALSE);
}

static int compare_ranks(const void *a, const void *b) {
    return SORTED_COMPARE(sheet_real(*(json_t *const *)b, "rank"), sheet_real(*(json_t *const *)a, "rank"));
}

static json_t *list_warnings(const Evidence *evidence) {
    json_t *warnings = json_array();

    if (evidence->n_undumped)
        json_array_append_new(
            warnings, json_sprintf("only %d processes are checked for deadlocks, and %u more had threads waiting "
                                   "for locks (choose a process or a unit)",
                                   MAX_DUMPS, evidence->n_undumped));
    return warnings;
}

json_t *diagnosis_report(const Evidence *evidence, const Question *question) {
    g_autoptr(GPtrArray) subjects = subject_list(evidence);
    g_autoptr(json_t) by_key = json_object();

    for (guint i = 0; i < subjects->len; i++) {
        const Subject *subject = subjects->pdata[i];
        for (const Fault *fault = FAULTS; fault->name; fault++) {
            Finding finding = fault->check(fault, subject);
            g_autofree char *text = finding.evidence, *function = finding.function;
            if (!text)
                continue;
            g_autofree char *key = g_strconcat(subject->pid, fault->name, NULL),
                            *next = make_command(fault, &finding, subject, question);
            json_object_set_new(
                by_key, key,
                json_pack("{ss ss sI ss so so so* sf}", "rule", fault->name, "title", fault->title, "pid",
                          strtoll(subject->pid, NULL, 10), "comm", subject->comm, "evidence", sheet_text(text), "next",
                          sheet_text(next), "function",
                          g_str_has_suffix(finding.next ? "" : fault->next, " ") ? sheet_text(function) : NULL, "rank",
                          finding.size * fault->urgency));
        }
    }
    json_t *findings = sheet_sort_members(by_key, compare_ranks);
    while (json_array_size(findings) > MAX_FINDINGS)
        json_array_remove(findings, json_array_size(findings) - 1);
    return json_pack("{sI sI so so}", "samples", (json_int_t)MAX(margin_count_samples(evidence->main.profile), 0),
                     "finding_count", (json_int_t)json_object_size(by_key), "findings", findings, "warnings",
                     list_warnings(evidence));
}
