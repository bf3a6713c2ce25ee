#include "server.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "connection.h"
#include "descriptor.h"
#include "headroom.h"
#include "lock.h"
#include "log.h"

enum {
    PATIENCE_SECONDS = 5, /* the history is written as often, so it loses nothing if the daemon then just ends */
    CROWDED_PAUSE_US = 10 * 1000,
};

static const Claim CONNECTION = {.n_connections = 1};

struct Server {
    const Service *service;
    sd_event *loop;
    char *path;
    int fd;
    int spare_fd; /* makes way for a client who must be told that there are no others */
    GMutex lock;
    GCond departure;
    GQueue clients;
};

typedef struct {
    Server *server;
    int fd;
    Peer peer;
} Client;

static int open_spare(void) {
    return open("/", O_PATH | O_CLOEXEC);
}

Server *server_new(const Service *service, sd_event *loop) {
    Server *server = g_new(Server, 1);

    *server = (Server){.service = service, .loop = loop, .fd = -1, .spare_fd = open_spare()};
    return server;
}

bool server_free(Server *server) {
    gint64 deadline_us = g_get_monotonic_time() + PATIENCE_SECONDS * G_TIME_SPAN_SECOND;

    if (!server)
        return true;
    if (server->path)
        unlink(server->path);
    descriptor_close(&server->fd);
    descriptor_close(&server->spare_fd);
    g_mutex_lock(&server->lock);
    /* Only for reading, so that a recording still gets what it has. */
    for (const GList *link = server->clients.head; link; link = link->next)
        shutdown(((Client *)link->data)->fd, SHUT_RD);
    while (server->clients.length && g_cond_wait_until(&server->departure, &server->lock, deadline_us))
        continue;
    bool is_idle = !server->clients.length;
    g_mutex_unlock(&server->lock);
    if (!is_idle)
        return false;
    g_free(server->path);
    g_free(server);
    return true;
}

static void *serve(void *data) {
    g_autofree Client *client = data;
    Server *server = client->server;

    connection_serve(server->service, client->fd, client->peer);
    quota_give_back(server->service->quota, &client->peer.viewer, CONNECTION);
    LOCK_SCOPE(&server->lock);
    g_queue_remove(&server->clients, client);
    shutdown(client->fd, SHUT_RDWR);
    close(client->fd);
    g_cond_signal(&server->departure);
    return NULL;
}

static bool start_thread(Server *server, int fd, Peer peer) {
    LOCK_SCOPE(&server->lock);
    g_autofree Client *client = g_memdup2(&(Client){server, fd, peer}, sizeof(Client));
    GThread *thread = g_thread_try_new("client", serve, client, NULL);

    if (thread) {
        g_queue_push_tail(&server->clients, g_steal_pointer(&client));
        g_thread_unref(thread);
    }
    return thread;
}

static void admit(Server *server, int fd) {
    Peer peer = peer_identify(fd);
    g_autofree char *refusal = headroom_is_enough()
                                   ? quota_take(server->service->quota, &peer.viewer, CONNECTION)
                                   : g_strdup("the daemon has no file descriptors left (raise its limit, LimitNOFILE)");

    if (!refusal && start_thread(server, fd, peer))
        return;
    if (!refusal)
        quota_give_back(server->service->quota, &peer.viewer, CONNECTION);
    exchange_send(&(Exchange){.fd = fd},
                  RESPONSE(BUSY, busy, refusal ? refusal : "the daemon can start no further thread (try again later)"));
    counters_add(server->service->counters, COUNTER_CLIENTS_DROPPED, 1);
    close(fd);
}

static int on_knock(sd_event_source *source, int fd, uint32_t events, void *context) {
    Server *server = context;
    int client_fd = accept4(fd, NULL, NULL, SOCK_CLOEXEC);

    if (client_fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        descriptor_close(&server->spare_fd);
        client_fd = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
    }
    if (client_fd >= 0)
        admit(server, client_fd);
    else if (errno != EAGAIN)
        g_usleep(CROWDED_PAUSE_US); /* the client still knocks, so the loop would spin */
    if (server->spare_fd < 0)
        server->spare_fd = open_spare();
    return 0;
}

int server_listen(Server *server, const char *path) {
    g_autofree char *directory = g_path_get_dirname(path);
    scoped_fd rival_fd = framing_connect(path);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat status;

    if (rival_fd >= 0)
        return log_error(-EADDRINUSE, "another profd answers at %s (stop it, or give another --socket)", path);
    if (rival_fd == -ENAMETOOLONG)
        return log_error(rival_fd, "cannot listen at %s: a socket's path can have %zu bytes at most", path,
                         sizeof address.sun_path - 1);
    if (rival_fd == -ECONNREFUSED && lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(path);
    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    g_mkdir_with_parents(directory, 0755);
    server->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(server->fd, (struct sockaddr *)&address, sizeof address) < 0)
        return log_error(-errno, "cannot listen at %s: %s", path,
                         errno == EADDRINUSE ? "a file is in the way (give another --socket)" : g_strerror(errno));
    server->path = g_strdup(path);
    int r = chmod(path, 0666) < 0 || listen(server->fd, SOMAXCONN) < 0
                ? -errno
                : sd_event_add_io(server->loop, NULL, server->fd, EPOLLIN, on_knock, server);
    return r < 0 ? log_error(r, "cannot listen at %s: %s", path, g_strerror(-r)) : 0;
}

int server_inherit(Server *server, int fd) {
    server->fd = fd;
    int r = sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) <= 0 ? -ENOTSOCK
            : fcntl(fd, F_SETFL, O_NONBLOCK) < 0                   ? -errno
                                                 : sd_event_add_io(server->loop, NULL, fd, EPOLLIN, on_knock, server);

    return r < 0 ? log_error(r, "cannot listen at the socket that was passed: %s (it must be a Unix stream socket)",
                             g_strerror(-r))
                 : 0;
}

int server_adopt(Server *server, int fd) {
    server->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    int r = server->fd < 0 ? -errno : sd_event_add_io(server->loop, NULL, server->fd, EPOLLRDHUP, NULL, NULL);

    if (r < 0)
        return log_error(r, "cannot serve descriptor %d: %s", fd, g_strerror(-r));
    admit(server, fd);
    return 0;
}
