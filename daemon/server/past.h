/* A request for samples that have been taken: its window, what is missing from that, and the visit of the rest. */
#pragma once

#include "exchange.h"

/* Stores all samples so far, too. Returns NULL, or a reason to refuse for the caller to free. */
char *past_read_query(Exchange *exchange, const Wire__Query *request, Query *query, const Kind **kind);

/* Returns what the visitor has ended it with, or else 0. */
int past_visit(Exchange *exchange, const Kind *kind, const Query *query, Visitor visitor);
