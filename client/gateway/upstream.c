#include "upstream.h"

#include <sys/socket.h>

#include "lock.h"
#include "message.h"

enum {
    MAX_TURNS = 4,
    PATIENCE_SECONDS = 60,
};

Turn *upstream_begin_turn(Upstream *upstream) {
    LOCK_SCOPE(&upstream->lock);

    while (upstream->n_asking == MAX_TURNS)
        g_cond_wait(&upstream->turn_ended, &upstream->lock);
    upstream->n_asking++;
    return upstream;
}

void upstream_end_turn(Turn *turn) {
    LOCK_SCOPE(&turn->lock);

    turn->n_asking--;
    g_cond_signal(&turn->turn_ended);
}

static int exchange(const Turn *turn, Wire__Request request, Wire__Response__BodyCase expected, void *ret,
                    Reply *ret_refusal) {
    g_auto(Link) link = LINK_CLOSED;
    g_autofree char *message = NULL;

    message_divert(&message);
    int r = link_open(&link, &(Question){.socket = (char *)turn->socket});
    if (r >= 0) {
        setsockopt(link.fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_SECONDS}, sizeof(struct timeval));
        link_send(&link, request, -1);
        r = expected == WIRE__RESPONSE__BODY_PROFILE ? link_receive_profile(&link, ret)
                                                     : link_receive(&link, expected, ret);
    }
    message_divert(NULL);
    if (r == -EINPROGRESS)
        *ret_refusal = http_refuse(MHD_HTTP_BAD_REQUEST,
                                   "that is sampled only on request, which a scrape never makes (use profctl)");
    else if (r < 0)
        *ret_refusal = http_refuse(r == -EREMOTEIO || r == -EFBIG ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_SERVICE_UNAVAILABLE,
                                   "%s", r == -EAGAIN ? "the daemon does not answer" : message);
    return r;
}

int upstream_ask(Turn *turn, Wire__Request request, Wire__Response__BodyCase expected, Wire__Response **ret,
                 Reply *ret_refusal) {
    return exchange(turn, request, expected, ret, ret_refusal);
}

int upstream_query(Turn *turn, Wire__Query *query, Profile **ret, Reply *ret_refusal) {
    query->allows_nothing = true;
    return exchange(turn, REQUEST(QUERY, query, query), WIRE__RESPONSE__BODY_PROFILE, ret, ret_refusal);
}
