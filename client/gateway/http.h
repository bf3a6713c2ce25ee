/* The HTTP server. Each connection has a thread of its own. */
#pragma once

#include <glib.h>
#include <microhttpd.h>
#include <stdbool.h>

typedef struct Http Http;

typedef struct {
    const Http *http;
    struct MHD_Connection *connection;
    const char *path;
    bool is_secure;
    bool is_authorised; /* it has the token and, where those are asked for, a client certificate */
} Request;

typedef struct {
    unsigned status;
    const char *type;
    GBytes *body;
} Reply;

typedef struct {
    char *listen; /* HOST:PORT */
    char *certificate_path;
    char *key_path;
    char *client_ca_path;
    gboolean is_insecure; /* it may listen beyond loopback without TLS */
} HttpOptions;

typedef struct {
    Reply (*answer)(void *context, const Request *request);
    void *context;
    const char *token;
} HttpHandler;

int http_check_options(const HttpOptions *options);
int http_start(const HttpOptions *options, HttpHandler handler, Http **ret);

/* As in `http://127.0.0.1:7071`. */
const char *http_url(const Http *http);

void http_stop(Http *http);

/* NULL if it is not given. */
const char *http_parameter(const Request *request, const char *name);

/* False if the client has hung up meanwhile, or the server is stopping. */
bool http_wait(const Request *request, uint64_t duration_ns);

/* An error, as text that `pprof` shows. */
Reply http_refuse(unsigned status, const char *format, ...) G_GNUC_PRINTF(2, 3);
