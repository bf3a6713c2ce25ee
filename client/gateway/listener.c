#include "listener.h"

#include <netdb.h>
#include <sys/socket.h>

#include "descriptor.h"
#include "message.h"

typedef struct addrinfo Addresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Addresses, freeaddrinfo)

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static int resolve(const char *where, Addresses **ret) {
    g_autofree char *copy = g_strstrip(g_strdup(where));
    char *colon = strrchr(copy, ':');
    const char *port = colon ? colon + 1 : copy;

    if (colon)
        *colon = '\0';
    const char *host = !colon || g_str_equal(copy, "localhost") ? "127.0.0.1"
                       : *copy                                  ? g_strstrip(g_strdelimit(copy, "[]", ' '))
                                                                : "0.0.0.0";
    if (!g_ascii_string_to_unsigned(port, 10, 0, UINT16_MAX, NULL, NULL))
        return message_usage("--listen takes HOST:PORT, such as " DEFAULT_LISTEN ", not '%s'", where);
    int error = getaddrinfo(host, port, &(Addresses){.ai_socktype = SOCK_STREAM}, ret);
    return error ? message_fail(-ENXIO, "cannot listen at %s: %s", where, gai_strerror(error)) : 0;
}

int listener_open(const char *where, bool may_leave_loopback, char **ret_address) {
    g_autoptr(Addresses) address = NULL;
    char host[NI_MAXHOST], port[NI_MAXSERV];

    int r = resolve(where, &address);
    if (r < 0)
        return r;
    if (!may_leave_loopback && !is_loopback(address->ai_addr))
        return message_usage(
            "at %s, the token and the profiles would cross the network in the clear (give --tls-cert and "
            "--tls-key, or --insecure)",
            where);
    scoped_fd fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, address->ai_addr, &address->ai_addrlen) < 0)
        return message_fail(-errno, "cannot listen at %s: %s", where, g_strerror(errno));
    getnameinfo(address->ai_addr, address->ai_addrlen, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    *ret_address = g_strdup_printf(address->ai_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return g_steal_fd(&fd);
}
