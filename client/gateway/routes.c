#include "routes.h"

#include "api.h"
#include "clock.h"
#include "lock.h"
#include "metrics.h"
#include "page.h"
#include "targets.h"

#define PPROF_PREFIX "/debug/pprof/"
#define API_PREFIX "/api/"
#define HEALTH_NS (100 * NS_PER_MS) /* anyone may ask, so the daemon is asked no more often than this */

static const char INDEX[] =
    "<!doctype html><meta charset=utf-8><title>profd</title><h1>profd</h1><ul>\n"
    "<li><a href=/debug/pprof/profile>profile</a>: CPU time in the last minute, or with seconds=N, from now on\n"
    "<li><a href=/debug/pprof/allocs>allocs</a>: Java allocations, cumulative\n"
    "<li><a href=/debug/pprof/block>block</a>, <a href=/debug/pprof/mutex>mutex</a>: waits, and those for locks, "
    "cumulative\n"
    "<li><a href=/debug/pprof/goroutine>goroutine</a>: empty, for collectors that ask\n"
    "<li><a href=/targets>targets</a>, <a href=/metrics>metrics</a>, <a href=/healthz>healthz</a>\n"
    "</ul><p>Parameters: pid, tid, comm, unit, container, cgroup, kind, seconds, since, until, fit.\n";

static Reply answer_health(Routes *routes) {
    LOCK_SCOPE(&routes->health_lock);

    if (clock_now_ns() > routes->checked_ns + HEALTH_NS) {
        g_autoptr(Turn) turn = upstream_begin_turn(&routes->upstream);
        g_autoptr(Wire__Response) response = NULL;
        Wire__Empty nothing = WIRE__EMPTY__INIT;
        Reply refusal = {0};

        routes->is_healthy = upstream_ask(turn, REQUEST(STATUS, status, &nothing), WIRE__RESPONSE__BODY_STATUS,
                                          &response, &refusal) >= 0;
        routes->checked_ns = clock_now_ns();
        g_bytes_unref(refusal.body);
    }
    return routes->is_healthy ? http_refuse(MHD_HTTP_OK, "ok")
                              : http_refuse(MHD_HTTP_SERVICE_UNAVAILABLE, "the daemon does not answer");
}

Reply routes_answer(void *context, const Request *request) {
    const char *path = request->path;
    Routes *routes = context;

    if (g_str_equal(path, "/healthz"))
        return routes->provider.saved ? http_refuse(MHD_HTTP_OK, "ok") : answer_health(routes);
    if (!request->is_authorised)
        return http_refuse(MHD_HTTP_UNAUTHORIZED,
                           "give the gateway's token, as a bearer token or as the password, and a client "
                           "certificate if it asks for one");
    if (g_str_equal(path, "/"))
        return (Reply){MHD_HTTP_OK, "text/html; charset=utf-8", page_make()};
    if (g_str_has_prefix(path, API_PREFIX))
        return api_answer(&routes->upstream, &routes->provider, &routes->memo, request, path + strlen(API_PREFIX));
    if (routes->provider.saved)
        return http_refuse(MHD_HTTP_NOT_FOUND, "with a saved profile there is only the page, at /");
    if (g_str_equal(path, "/debug/pprof") || g_str_equal(path, PPROF_PREFIX))
        return (Reply){MHD_HTTP_OK, "text/html; charset=utf-8", g_bytes_new_static(INDEX, strlen(INDEX))};
    if (g_str_has_prefix(path, PPROF_PREFIX))
        return scrapes_answer(routes->scrapes, request, path + strlen(PPROF_PREFIX));
    if (g_str_equal(path, "/targets"))
        return targets_answer(&routes->upstream, request);
    if (g_str_equal(path, "/metrics"))
        return metrics_answer(&routes->upstream);
    return http_refuse(MHD_HTTP_NOT_FOUND, "there is no such path (see " PPROF_PREFIX ")");
}
