/* One client, from its first request to its last. */
#pragma once

#include "exchange.h"

/* Blocks until the client leaves or is dropped. */
void connection_serve(const Service *service, int fd, Peer peer);
