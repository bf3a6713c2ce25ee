#include "commands.h"
#include "figures.h"
#include "link.h"
#include "text.h"

int command_status(char **argv, const char *summary) {
    g_auto(Question) question = {0};
    g_auto(Link) link = LINK_CLOSED;
    g_autoptr(Wire__Response) response = NULL;
    Wire__Empty nothing = WIRE__EMPTY__INIT;

    int r = question_parse(argv, summary, ASKS_JSON, NULL, &question);
    if (r >= 0)
        r = link_open(&link, &question);
    if (r >= 0)
        r = link_ask(&link, REQUEST(STATUS, status, &nothing), WIRE__RESPONSE__BODY_STATUS, &response);
    if (r < 0)
        return r;

    const Wire__Status *status = response->status;
    if (question.wants_json) {
        g_autoptr(json_t) report = json_pack("{so so?}", "version", sheet_text(status->version), "history_fault",
                                             *status->history_fault ? sheet_text(status->history_fault) : NULL);

        figures_add_json(report, status->figures, status->n_figures);
        sheet_print_json(report);
        return 0;
    }
    g_autofree char *version = text_harmless(status->version);
    g_autofree char *title = g_strconcat("PROFD ", version, NULL);
    figures_print(title, status->figures, status->n_figures, false);
    g_autofree char *fault = text_harmless(status->history_fault);
    if (*fault)
        printf("\nNew samples are kept in memory only: %s\n", fault);
    putchar('\n');
    figures_print("LOSSES", status->figures, status->n_figures, true);
    return 0;
}
