/* The gateway's listening socket. */
#pragma once

#include <stdbool.h>

#define DEFAULT_LISTEN "127.0.0.1:7071"

/*
 * `where` is HOST:PORT, [HOST]:PORT, :PORT for every address, or a port on loopback. `*ret_address` is what it got,
 * which tells the port if that was 0.
 */
int listener_open(const char *where, bool may_leave_loopback, char **ret_address);
