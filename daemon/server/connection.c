#include "connection.h"

#include <poll.h>
#include <sys/socket.h>

#include "descriptor.h"
#include "log.h"
#include "requests.h"

#define USE_OWN_CLIENT "use the profctl that came with this daemon"

enum {
    MAX_PAUSE_SECONDS = 10, /* within a message, either way */
    MAX_IDLE_MS = 10 * 60 * 1000,
};

static int answer(Exchange *exchange, const Wire__Request *request, int passed_fd) {
    switch (request->body_case) {
    case WIRE__REQUEST__BODY_QUERY:
        return request_query(exchange, request->query);
    case WIRE__REQUEST__BODY_RECORDING:
        return request_recording(exchange, request->recording, passed_fd);
    case WIRE__REQUEST__BODY_PROCESSES:
        return request_processes(exchange, request->processes);
    case WIRE__REQUEST__BODY_STATUS:
        return request_status(exchange);
    case WIRE__REQUEST__BODY_JVM:
        return request_jvm(exchange, request->jvm);
    case WIRE__REQUEST__BODY_THREADS:
        return request_threads(exchange, request->threads);
    case WIRE__REQUEST__BODY_STOP:
        return 0;
    default:
        return -EBADMSG;
    }
}

static int serve_request(const Service *service, int fd, Peer peer) {
    g_auto(Exchange) exchange = {service, fd, peer};
    g_autoptr(Wire__Request) request = NULL;
    scoped_fd passed_fd = -1;

    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN, 0}, 1, MAX_IDLE_MS)) <= 0)
        return -ENOTCONN;
    int r = framing_receive(fd, &wire__request__descriptor, MAX_REQUEST_BYTES, &request, &passed_fd);
    if (r == -EMSGSIZE) {
        exchange_refuse(&exchange, "a request can have %d kB at most (give shorter names, or " USE_OWN_CLIENT ")",
                        MAX_REQUEST_BYTES >> 10);
        return -EBADMSG;
    }
    if (r >= 0)
        r = answer(&exchange, request, passed_fd);
    if (r == -EMSGSIZE)
        return exchange_refuse(&exchange, "an answer can have %d MB at most (select less)", MAX_RESPONSE_BYTES >> 20);
    if (r == -EBADMSG)
        exchange_refuse(&exchange, "that is no request that profd knows (" USE_OWN_CLIENT ")");
    return r;
}

void connection_serve(const Service *service, int fd, Peer peer) {
    struct timeval pause = {.tv_sec = MAX_PAUSE_SECONDS};
    int r;

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &pause, sizeof pause);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &pause, sizeof pause);
    do
        r = serve_request(service, fd, peer);
    while (r >= 0);
    if (r == -ENOTCONN || r == -EPIPE || r == -ECONNRESET)
        return;
    counters_add(service->counters, COUNTER_CLIENTS_DROPPED, 1);
    if (r == -EAGAIN)
        log_warning("dropped the client with PID %d: it stopped reading, or in the middle of a request, for %d seconds",
                    peer.pid, MAX_PAUSE_SECONDS);
    else
        log_warning("dropped the client with PID %d: %s", peer.pid,
                    r == -EBADMSG ? "it sent something that is no request" : g_strerror(-r));
}
