#include "upstream.h"

#include "lock.h"
#include "message.h"
#include "patience.h"

enum {
    MAX_TURNS = 4,
    TURN_PATIENCES = 2,
};

Turn *upstream_begin_turn(Upstream *upstream) {
    LOCK_SCOPE(&upstream->lock);
    gint64 deadline_us = g_get_monotonic_time() + G_TIME_SPAN_MILLISECOND * TURN_PATIENCES * patience_ms();

    while (upstream->n_asking == MAX_TURNS)
        if (!g_cond_wait_until(&upstream->turn_ended, &upstream->lock, deadline_us) && upstream->n_asking == MAX_TURNS)
            return NULL;
    upstream->n_asking++;
    return upstream;
}

void upstream_end_turn(Turn *turn) {
    LOCK_SCOPE(&turn->lock);

    turn->n_asking--;
    g_cond_signal(&turn->turn_ended);
}

Reply upstream_refuse(int error, const char *message) {
    bool is_of_request =
        error == -EREMOTEIO || error == -EFBIG || error == -EUSAGE || error == -ENODATA || error == -ENOTUNIQ;

    if (error == -EINPROGRESS)
        return http_refuse(MHD_HTTP_BAD_REQUEST,
                           "that is sampled only on request, which a scrape never makes (use profctl)");
    return http_refuse(is_of_request ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_SERVICE_UNAVAILABLE, "%s", message);
}

Reply upstream_refuse_turn(void) {
    return http_refuse(MHD_HTTP_SERVICE_UNAVAILABLE,
                       "the gateway puts %d requests to the daemon at once, and this one has waited %g s for its turn "
                       "(try again later)",
                       MAX_TURNS, TURN_PATIENCES * (patience_ms() / 1e3));
}

static int exchange(const Turn *turn, Wire__Request request, Wire__Response__BodyCase expected, void *ret,
                    Reply *ret_refusal) {
    g_auto(Link) link = LINK_CLOSED;
    g_autofree char *message = NULL;

    if (!turn) {
        *ret_refusal = upstream_refuse_turn();
        return -EBUSY;
    }
    message_divert(&message);
    int r = link_open_briefly(&link, turn->socket);
    if (r >= 0) {
        link_send(&link, request, -1);
        r = expected == WIRE__RESPONSE__BODY_PROFILE ? link_receive_profile(&link, ret)
                                                     : link_receive(&link, expected, ret);
    }
    message_divert(NULL);
    if (r < 0)
        *ret_refusal = upstream_refuse(r, message);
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
