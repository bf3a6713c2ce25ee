#include "metrics.h"

#include "clock.h"

static void add_metric(GString *text, const char *name, const char *help, bool is_total, double value) {
    const char *ending = is_total ? "_total" : "";

    g_string_append_printf(text, "# HELP profd_%s%s %s.\n# TYPE profd_%s%s %s\nprofd_%s%s %.15g\n", name, ending, help,
                           name, ending, is_total ? "counter" : "gauge", name, ending, value);
}

static void add_figure(GString *text, const Wire__Figure *figure) {
    g_autoptr(GString) name = g_string_new(figure->key);
    bool is_time = g_str_has_suffix(figure->key, "_ns");

    if (is_time || g_str_has_suffix(figure->key, "_hz"))
        g_string_append(g_string_truncate(name, name->len - 2), is_time ? "seconds" : "hertz");
    add_metric(text, name->str, figure->meaning, figure->is_total,
               (double)figure->value / (is_time ? NS_PER_SECOND : 1));
}

static double value_of(const Wire__Status *status, const char *key) {
    for (size_t i = 0; i < status->n_figures; i++)
        if (g_str_equal(status->figures[i]->key, key))
            return (double)status->figures[i]->value;
    return 0;
}

Reply metrics_answer(Upstream *upstream) {
    g_autoptr(Turn) turn = upstream_begin_turn(upstream);
    g_autoptr(Wire__Response) response = NULL;
    Wire__Empty nothing = WIRE__EMPTY__INIT;
    Reply refusal;

    if (upstream_ask(turn, REQUEST(STATUS, status, &nothing), WIRE__RESPONSE__BODY_STATUS, &response, &refusal) < 0)
        return refusal;
    const Wire__Status *status = response->status;
    double n_stored = value_of(status, "samples_stored");
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < status->n_figures; i++)
        add_figure(text, status->figures[i]);
    add_metric(text, "complete_stacks_ratio", "Share of samples with a complete stack, since the daemon started", false,
               n_stored ? value_of(status, "samples_complete") / n_stored : 1);
    add_metric(text, "history_failing", "Whether new samples are kept in memory only, since the disk fails", false,
               *status->history_fault != 0);
    return (Reply){MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", g_string_free_to_bytes(text)};
}
