#include "commands.h"
#include "message.h"
#include "thread_dump.h"

int command_threads(char **argv, const char *summary) {
    g_autofree char *pid_text = NULL;
    gboolean with_kernel = false;
    const GOptionEntry options[] = {
        TEXT_OPTION("pid", 'p', &pid_text, "The process", "PID"),
        {"kernel", 0, 0, G_OPTION_ARG_NONE, &with_kernel, "Show the kernel's frames too", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Question) question = {0};
    g_auto(Link) link = LINK_CLOSED;
    g_autoptr(json_t) report = NULL;
    unsigned pid = 0;

    int r = question_parse(argv, summary, ASKS_JSON, options, &question);
    if (r >= 0)
        r = pid_text ? question_parse_number("--pid", pid_text, 1, INT_MAX, &pid)
                     : message_usage("whose threads? (give --pid)");
    if (r >= 0)
        r = link_open_any(&link, &question, (pid_t)pid);
    if (r >= 0)
        r = thread_dump_fetch(&link, pid, &report);
    if (r < 0)
        return r;
    if (question.wants_json)
        sheet_print_json(report);
    else
        thread_dump_print(report, with_kernel);
    return 0;
}
