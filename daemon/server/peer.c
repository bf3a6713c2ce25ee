#include "peer.h"

#include <grp.h>
#include <sys/socket.h>

static bool is_in_group(int fd, gid_t primary, gid_t wanted) {
    socklen_t size = 0;

    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    g_autofree gid_t *groups = g_malloc(size);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        size = 0;
    for (size_t i = 0; i < size / sizeof *groups; i++)
        if (groups[i] == wanted)
            return true;
    return primary == wanted;
}

Peer peer_identify(int fd) {
    struct ucred credentials = {.uid = NO_ID - 1};
    struct group entry, *readers = NULL;
    char buffer[16384];

    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof credentials});
    if (credentials.uid)
        getgrnam_r(READERS_GROUP, &entry, buffer, sizeof buffer, &readers);
    return (Peer){credentials.pid,
                  {credentials.uid, credentials.gid, readers && is_in_group(fd, credentials.gid, readers->gr_gid)}};
}
