/* The socket. Each client has a thread of its own, so that none waits for another. */
#pragma once

#include <systemd/sd-event.h>

#include "exchange.h"

typedef struct Server Server;

Server *server_new(const Service *service, sd_event *loop);

/* Ends every connection and removes the socket. False if a client's thread is stuck, and still uses the service. */
bool server_free(Server *server);

/* Makes the socket. Clients are answered once the loop runs. */
int server_listen(Server *server, const char *path);

/* The same with a socket that the service manager has made. */
int server_inherit(Server *server, int fd);

/* Serves a connection that is open already, and ends the loop with it. */
int server_adopt(Server *server, int fd);
