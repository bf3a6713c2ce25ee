/* The answers to each request. They fail only if the connection can carry no further one. */
#pragma once

#include "exchange.h"

int request_query(Exchange *exchange, const Wire__Query *request);

/* `pidfd` is negative unless the request is for a command. */
int request_recording(Exchange *exchange, const Wire__Recording *request, int pidfd);

int request_processes(Exchange *exchange, const Wire__Query *request);
int request_status(Exchange *exchange);
int request_jvm(Exchange *exchange, const Wire__JvmQuery *request);
int request_threads(Exchange *exchange, const Wire__ThreadsQuery *request);
