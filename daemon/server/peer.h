/* Who is at the other end of a connection. */
#pragma once

#include "selector.h"

#define READERS_GROUP "profd"

typedef struct {
    pid_t pid;
    Viewer viewer;
} Peer;

/* As of when it connected. One that the kernel cannot name is nobody. */
Peer peer_identify(int fd);
