/* Messages on a stream socket, and the limits that both ends know. */
#pragma once

#include <glib.h>

#include "wire.pb-c.h"

#define DEFAULT_SOCKET_PATH "/run/profd/profd.sock"

enum {
    MAX_REQUEST_BYTES = 64 * 1024,
    MAX_RESPONSE_BYTES = 1 << 30,
    DEFAULT_WINDOW_SECONDS = 60,
    MAX_FREQUENCY_HZ = 10000,
    MAX_RECORDING_SECONDS = 24 * 60 * 60,
};

/* Returns a socket that is connected to a daemon. Fails with -EAGAIN if too many wait to be accepted. */
int framing_connect(const char *path);

/* `passed_fd` goes with the message unless it is negative. */
int framing_send(int fd, const ProtobufCMessage *message, int passed_fd);

/*
 * Fails with -ENOTCONN if the peer closes between messages, -EMSGSIZE past `max_bytes` and -EBADMSG for what is no
 * such message. `*ret_passed_fd` is -1 if no descriptor came.
 */
int framing_receive(int fd, const ProtobufCMessageDescriptor *type, size_t max_bytes, void *ret_message,
                    int *ret_passed_fd);

void framing_free(void *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wire__Request, framing_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wire__Response, framing_free)
