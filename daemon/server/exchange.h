/* What a request is answered from, and one answer while it is being made. */
#pragma once

#include "framing.h"
#include "history.h"
#include "peer.h"
#include "pipeline.h"
#include "quota.h"

typedef struct {
    Pipeline *pipeline;
    History *history;
    Quota *quota;
    const Settings *settings;
    Counters *counters;
    uint64_t started_ns;
} Service;

typedef struct {
    const Service *service;
    int fd;
    Peer peer;
    bool allows_nothing;
    GPtrArray *warnings;
    char *cgroup; /* the selector's, as is the next */
    char *container;
} Exchange;

void exchange_clear(Exchange *exchange);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

void exchange_warn(Exchange *exchange, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Says nothing of 0. */
void exchange_warn_of_losses(Exchange *exchange, uint64_t n_samples);

/* Both send an answer, with the warnings so far, and fail only if the connection does. */
int exchange_send(Exchange *exchange, Wire__Response response);
int exchange_refuse(Exchange *exchange, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define RESPONSE(which, field, value) \
    ((Wire__Response){.base = PROTOBUF_C_MESSAGE_INIT(&wire__response__descriptor), \
                      .body_case = WIRE__RESPONSE__BODY_##which, \
                      .field = (value)})
