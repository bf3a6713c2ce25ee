/* A profile on its way to a client. A large one goes in parts, so that the daemon never holds all of it. */
#pragma once

#include "builder.h"
#include "exchange.h"

typedef struct {
    Exchange *exchange;
    const Kind *kind;
    const Wire__Detail *detail;
    Builder *builder;
    double weight, squares; /* of the samples so far, if the kind has no count of them */
} Delivery;

/* `frequency_hz` is 0 for the usual one. */
Delivery delivery_begin(Exchange *exchange, const Kind *kind, const Wire__Detail *detail, unsigned frequency_hz);
void delivery_clear(Delivery *delivery);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Delivery, delivery_clear)

/* It adds the spans that it is given, and fails if the connection does. */
Visitor delivery_visitor(Delivery *delivery);

/* The times are since 1970. */
int delivery_end(Delivery *delivery, int64_t since_ns, int64_t until_ns);
