#include "api.h"

#include <errno.h>

#include "clock.h"
#include "message.h"
#include "moment.h"
#include "parameters.h"
#include "pprof_file.h"
#include "views.h"

#define MAX_RECORDING_NS (30 * (int64_t)NS_PER_SECOND)

static const char *const OWN_NAMES[] = {"inverted", "base_since", "base_until", NULL};

static int read_order(const Request *request, const Question *question, ViewOrder *order) {
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    const char *since = http_parameter(request, "base_since"), *until = http_parameter(request, "base_until");

    *order =
        (ViewOrder){question, .is_inverted = http_parameter(request, "inverted"), .is_final = question->duration_ns};
    if ((since || until) && (!since || !until || !moment_parse(since, now, &order->base_since_ns) ||
                             !moment_parse(until, now, &order->base_until_ns) || question->duration_ns))
        return message_usage("base_since and base_until must both be times, and do not go with seconds");
    return question->duration_ns > MAX_RECORDING_NS ? message_usage("the page can record for 30 seconds at most") : 0;
}

/* With no view, it is the profile itself. */
static int make_reply(const Provider *provider, const View *view, const ViewOrder *order, Reply *ret) {
    g_autoptr(Profile) profile = NULL;
    g_autoptr(json_t) answer = NULL;

    int r =
        view->make ? view->make(provider, order, &answer) : provider_fetch(provider, order->question, NULL, &profile);
    if (r < 0)
        return r;
    char *text = profile ? NULL : json_dumps(answer, JSON_COMPACT | JSON_REAL_PRECISION(10));
    *ret = profile ? (Reply){MHD_HTTP_OK, "application/octet-stream", pprof_file_encode(profile, 0)}
                   : (Reply){MHD_HTTP_OK, "application/json", g_bytes_new_take(text, strlen(text))};
    return 0;
}

/* It has the times as they were read, since `5m` means another one each time. */
static char *make_key(const View *view, const Parameters *parameters, const ViewOrder *order) {
    const Question *question = order->question;

    return g_strdup_printf("%td %d %ld %ld %ld %ld %ld %d %s", view - VIEWS,
                           question->kind ? (int)question->kind->id : -1, question->since_ns, question->until_ns,
                           question->duration_ns, order->base_since_ns, order->base_until_ns, order->is_inverted,
                           parameters->key);
}

static int find_reply(const Provider *provider, Memo *memo, const Request *request, const Parameters *parameters,
                      const View *view, Reply *ret) {
    ViewOrder order;

    int r = read_order(request, &parameters->question, &order);
    if (r < 0)
        return r;
    g_autofree char *key = provider->saved ? make_key(view, parameters, &order) : NULL;
    if (key && memo_find(memo, key, ret))
        return 0;
    r = make_reply(provider, view, &order, ret);
    if (key && r >= 0)
        memo_keep(memo, key, *ret);
    return r;
}

Reply api_answer(Upstream *upstream, const Provider *provider, Memo *memo, const Request *request, const char *name) {
    g_auto(Parameters) parameters = {0};
    g_autofree char *message = NULL;
    const View *view = VIEWS;
    Reply reply;

    while (view->name && !g_str_equal(view->name, name))
        view++;
    if (!view->name && !g_str_equal(name, "pprof"))
        return http_refuse(MHD_HTTP_NOT_FOUND, "there is no such path");
    if (parameters_read(request, OWN_NAMES, &parameters, &reply) < 0)
        return reply;
    g_autoptr(Turn) turn = upstream_begin_turn(upstream);
    if (!turn)
        return upstream_refuse_turn();
    message_divert(&message);
    int r = find_reply(provider, memo, request, &parameters, view, &reply);
    message_divert(NULL);
    return r < 0 ? upstream_refuse(r, message) : reply;
}
