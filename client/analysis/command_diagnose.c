#include <stdio.h>

#include "commands.h"
#include "diagnosis.h"
#include "margin.h"
#include "message.h"

static void print(const json_t *report) {
    const json_t *findings = json_object_get(report, "findings");

    if (!json_array_size(findings))
        printf("Nothing stands out in %lld samples%s.\n", sheet_number(report, "samples"),
               sheet_number(report, "samples") < MIN_SAMPLES_TO_ACT
                   ? ", which are too few to judge CPU time by (`profctl top --kind wall` shows where threads wait)"
                   : "");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        g_autofree char *whose =
            sheet_number(finding, "pid")
                ? g_strdup_printf("%s (%lld): ", sheet_string(finding, "comm"), sheet_number(finding, "pid"))
                : g_strdup("");
        fputs(i ? "\n" : "", stdout);
        sheet_print_line("%zu. %s%s", i + 1, whose, sheet_string(finding, "title"));
        sheet_print_line("   %s", sheet_string(finding, "evidence"));
        sheet_print_line("   Next: %s", sheet_string(finding, "next"));
    }
    if (sheet_number(report, "finding_count") > (json_int_t)json_array_size(findings))
        printf("\nThere are %lld findings in all (narrow it with --pid or --unit).\n",
               sheet_number(report, "finding_count"));
}

int command_diagnose(char **argv, const char *summary) {
    g_auto(Question) question = {0};
    Wire__Detail detail = WIRE__DETAIL__INIT;
    Evidence evidence;

    int r = question_parse(argv, summary, ASKS_REPORT, NULL, &question);
    if (r >= 0 && question.kind && !question.input)
        r = message_usage("diagnose looks at every kind by itself (leave out --kind)");
    if (r < 0)
        return r;
    detail.no_lines = true;
    question.detail = &detail;
    question.wants_every_kind = true;
    r = evidence_gather(&evidence, &question);
    if (r >= 0) {
        g_autoptr(json_t) report = diagnosis_report(&evidence, &question);
        const json_t *warnings = json_object_get(report, "warnings");

        for (size_t i = 0; i < json_array_size(warnings); i++)
            message_print("%s", json_string_value(json_array_get(warnings, i)));
        (question.wants_json ? sheet_print_json : print)(report);
    }
    return evidence_close(&evidence, r);
}
