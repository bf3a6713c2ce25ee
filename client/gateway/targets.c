#include "targets.h"

#include "clock.h"
#include "label_match.h"
#include "sheet.h"

/* So that a quiet service stays a target between two bursts. */
#define WINDOW_NS (600 * NS_PER_SECOND)

static void add_label(json_t *labels, const char *key, const char *value) {
    if (*value)
        json_object_set_new(labels, key, sheet_text(value));
}

static void add_target(json_t *by_key, const Wire__Process *process, const char *address, bool is_secure) {
    bool is_container = *process->container_id;
    const char *unit = *process->unit ? process->unit : NO_LABEL;
    g_autofree char *key = g_utf8_make_valid(is_container ? process->container_id : unit, -1);
    g_autofree char *service = g_strdup(is_container ? process->container : *process->unit ? unit : "host");
    json_t *labels = json_pack("{ss}", "__scheme__", is_secure ? "https" : "http");

    if (g_str_has_suffix(service, ".service"))
        *strrchr(service, '.') = '\0';
    add_label(labels, "__param_container", is_container ? process->container_id : NO_LABEL);
    add_label(labels, "__param_unit", is_container ? "" : unit);
    add_label(labels, "service", service);
    add_label(labels, "service_name", service); /* Pyroscope's name for it */
    add_label(labels, "unit", process->unit);
    add_label(labels, "container", process->container);
    add_label(labels, "container_id", process->container_id);
    add_label(labels, "pod", process->pod);
    add_label(labels, "host", g_get_host_name());
    json_object_set_new(by_key, key, json_pack("{s[s] so}", "targets", address, "labels", labels));
}

Reply targets_answer(Upstream *upstream, const Request *request) {
    /* Only the collector knows by which name it reaches this machine. */
    const char *address = MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    g_autoptr(json_t) by_key = json_object(), targets = json_array();
    g_autoptr(Wire__Response) response = NULL;
    Wire__Query query = WIRE__QUERY__INIT;
    Reply refusal;

    if (!address || !g_regex_match_simple("^[\\w.:\\[\\]%-]+$", address, G_REGEX_RAW, 0))
        return http_refuse(MHD_HTTP_BAD_REQUEST, "the request needs a Host header of the form HOST:PORT");
    query.since_ns = (int64_t)(clock_read_ns(CLOCK_REALTIME) - WINDOW_NS);
    g_autoptr(Turn) turn = upstream_begin_turn(upstream);
    if (upstream_ask(turn, REQUEST(PROCESSES, processes, &query), WIRE__RESPONSE__BODY_PROCESSES, &response, &refusal) <
        0)
        return refusal;
    for (size_t i = 0; i < response->processes->n_processes; i++)
        add_target(by_key, response->processes->processes[i], address, request->is_secure);
    for (void *next = json_object_iter(by_key); next; next = json_object_iter_next(by_key, next))
        json_array_append(targets, json_object_iter_value(next));
    char *text = json_dumps(targets, JSON_INDENT(1));
    return (Reply){MHD_HTTP_OK, "application/json", g_bytes_new_take(text, strlen(text))};
}
