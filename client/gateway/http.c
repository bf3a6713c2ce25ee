#include "http.h"

#include <gnutls/gnutls.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "clock.h"
#include "descriptor.h"
#include "input.h"
#include "listener.h"
#include "message.h"
#include "token.h"

enum {
    MAX_CONNECTIONS = 2048,
    MAX_CONNECTIONS_AN_ADDRESS = 512, /* a collector has one open for each path of each service */
    MAX_PAUSE_SECONDS = 20,
    MAX_HEADER_BYTES = 32 * 1024,
    MAX_PEM_BYTES = 1 << 20, /* several times a bundle of every public authority */
};

struct Http {
    HttpHandler handler;
    struct MHD_Daemon *daemon;
    char *certificate, *key, *client_ca;
    char *url;
    int stop_fd;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_stop)

Reply http_refuse(unsigned status, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = message_format(format, arguments);
    va_end(arguments);
    return (Reply){status, "text/plain; charset=utf-8",
                   g_string_free_to_bytes(g_string_append_c(g_string_new(message), '\n'))};
}

const char *http_parameter(const Request *request, const char *name) {
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool http_wait(const Request *request, uint64_t duration_ns) {
    int fd = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct timespec duration = clock_from_ns(duration_ns);

    return ppoll((struct pollfd[]){{fd, POLLRDHUP, 0}, {request->http->stop_fd, POLLIN, 0}}, 2, &duration, NULL) == 0;
}

static bool has_certificate(struct MHD_Connection *connection) {
    gnutls_session_t session = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    unsigned faults;

    return gnutls_certificate_verify_peers2(session, &faults) == GNUTLS_E_SUCCESS && !faults;
}

static bool has_token(struct MHD_Connection *connection, const char *token) {
    const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
    char *password = NULL;

    if (header && g_ascii_strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0)
        return token_matches(token, header + strlen("Bearer "));
    MHD_free(MHD_basic_auth_get_username_password(connection, &password));
    bool matches = password && token_matches(token, password);
    MHD_free(password);
    return matches;
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, Reply reply) {
    g_autoptr(GBytes) body = reply.body;
    struct MHD_Response *response = MHD_create_response_from_buffer(
        g_bytes_get_size(body), (void *)g_bytes_get_data(body, NULL), MHD_RESPMEM_MUST_COPY);

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply.type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_X_FRAME_OPTIONS, "DENY");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    if (reply.status != MHD_HTTP_OK)
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    if (reply.status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Basic realm=\"profd\"");
    enum MHD_Result result = MHD_queue_response(connection, reply.status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload, size_t *upload_bytes,
                                  void **state) {
    const Http *http = context;

    if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
        return send_reply(connection, http_refuse(MHD_HTTP_METHOD_NOT_ALLOWED, "the gateway answers only GET"));
    /* An answer to the first call, which comes before the request has ended, would close the connection. */
    if (!*state || *upload_bytes) {
        *state = connection;
        return *upload_bytes ? MHD_NO : MHD_YES;
    }
    Request request = {http, connection, path, http->certificate,
                       has_token(connection, http->handler.token) && (!http->client_ca || has_certificate(connection))};
    return send_reply(connection, http->handler.answer(http->handler.context, &request));
}

int http_check_options(const HttpOptions *options) {
    if (!options->certificate_path != !options->key_path)
        return message_usage("--tls-cert and --tls-key go together");
    return options->client_ca_path && !options->key_path
               ? message_usage("--tls-client-ca needs --tls-cert and --tls-key")
               : 0;
}

static int load_pem(const char *path, const char *noun, char **ret) {
    g_autoptr(GString) text = NULL;

    int r = path ? input_load(path, noun, MAX_PEM_BYTES, &text) : 0;
    if (r < 0 || !path)
        return r;
    if (!strstr(text->str, "-----BEGIN"))
        return message_fail(-EBADMSG, "%s is not in PEM format", path);
    *ret = g_string_free(g_steal_pointer(&text), FALSE);
    return 0;
}

int http_start(const HttpOptions *options, HttpHandler handler, Http **ret) {
    g_autoptr(Http) http = g_memdup2(&(Http){handler, .stop_fd = eventfd(0, EFD_CLOEXEC)}, sizeof(Http));
    g_autofree char *address = NULL;

    if (load_pem(options->certificate_path, "the certificate", &http->certificate) < 0 ||
        load_pem(options->key_path, "the key", &http->key) < 0 ||
        load_pem(options->client_ca_path, "the authority", &http->client_ca) < 0)
        return -EBADMSG;
    int fd = listener_open(options->listen, http->key || options->is_insecure, &address);
    if (fd < 0)
        return fd;
    struct MHD_OptionItem tls[] = {
        {http->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, http->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, http->certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {http->client_ca ? MHD_OPTION_HTTPS_MEM_TRUST : MHD_OPTION_END, 0, http->client_ca},
        {MHD_OPTION_END},
    };
    http->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | (http->key ? MHD_USE_TLS : 0), 0,
        NULL, NULL, on_request, http, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_AN_ADDRESS, MHD_OPTION_CONNECTION_TIMEOUT,
        MAX_PAUSE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_HEADER_BYTES, MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    if (!http->daemon)
        return message_fail(-EIO, "cannot start the server%s",
                            http->key ? " (is the key that of the certificate, and without a password?)" : "");
    http->url = g_strconcat(http->key ? "https://" : "http://", address, NULL);
    *ret = g_steal_pointer(&http);
    return 0;
}

const char *http_url(const Http *http) {
    return http->url;
}

void http_stop(Http *http) {
    if (!http)
        return;
    eventfd_write(http->stop_fd, 1);
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    close(http->stop_fd);
    g_free(http->certificate);
    g_free(http->key);
    g_free(http->client_ca);
    g_free(http->url);
    g_free(http);
}
