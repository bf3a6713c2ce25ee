/*
 * A connection to the daemon, or to a private one that lives as long as the connection.
 *
 * A large query or a recording can be silent for any time, so silence alone is no failure. Meanwhile the daemon must
 * show that it runs, by accepting another connection. If it does not, receiving fails with -ETIMEDOUT.
 */
#pragma once

#include "profile.h"
#include "question.h"

typedef struct {
    int fd;
    pid_t private_pid;
    const char *socket;   /* borrowed, and NULL for a private daemon */
    int64_t max_wait_ms;  /* for a message, even from a daemon that runs; 0 for no limit */
    size_t max_bytes;     /* of a message, if not the protocol's own limit */
    int fault;            /* after which answers can no longer be told apart, so that all fail with it, silently */
    GByteArray *parts;    /* of a profile that is coming */
    Wire__Response *next; /* has been read, but not received */
} Link;

#define LINK_CLOSED ((Link){.fd = -1})

/* Connects to the daemon that is running. */
int link_open(Link *link, const Question *question);

/* The same for a server, with a limit on each wait for a message. */
int link_open_briefly(Link *link, const char *socket);

/* As link_open, but if none answers, starts one that is confined to the question's processes, or to `only_pid` if that
 * is not 0. */
int link_open_any(Link *link, const Question *question, pid_t only_pid);

void link_close(Link *link);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Link, link_close)

/* `passed_fd` goes with the request unless it is negative. A failure shows when the answer is read. */
void link_send(const Link *link, Wire__Request request, int passed_fd);

/* Reads one message, and returns whether an answer is now there to be received. */
int link_poll(Link *link);

/* Reads an answer of the expected type, and prints its warnings. A refusal is printed, and fails with -EREMOTEIO.
 * A query for samples that are taken only on request fails silently with -EINPROGRESS. */
int link_receive(Link *link, Wire__Response__BodyCase expected, Wire__Response **ret);
int link_receive_profile(Link *link, Profile **ret);

/* Sends a request, and receives its answer. One about a process's present state has limits of time and size, since
 * both depend on what that process has in its memory. */
int link_ask(Link *link, Wire__Request request, Wire__Response__BodyCase expected, Wire__Response **ret);

#define REQUEST(which, field, value) \
    ((Wire__Request){.base = PROTOBUF_C_MESSAGE_INIT(&wire__request__descriptor), \
                     .body_case = WIRE__REQUEST__BODY_##which, \
                     .field = (value)})
