/* The daemon, as the gateway asks it: over a new connection each time, so that it may come and go. Any thread may call.
 */
#pragma once

#include "http.h"
#include "link.h"

typedef struct {
    const char *socket;
    GMutex lock;
    GCond turn_ended;
    unsigned n_asking;
} Upstream;

/* A turn at asking and at working on the answer. Few have one at a time, which bounds the gateway's memory. It is NULL
 * if none came for too long, and asking then fails. */
typedef Upstream Turn;
Turn *upstream_begin_turn(Upstream *upstream);
void upstream_end_turn(Turn *turn);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turn, upstream_end_turn)

/* The reply for a failure and its message. */
Reply upstream_refuse(int error, const char *message);
Reply upstream_refuse_turn(void);

/* On failure, both give the reply for the client. */
int upstream_ask(Turn *turn, Wire__Request request, Wire__Response__BodyCase expected, Wire__Response **ret,
                 Reply *ret_refusal);
int upstream_query(Turn *turn, Wire__Query *query, Profile **ret, Reply *ret_refusal);
