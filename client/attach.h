/*
 * HotSpot's attach mechanism: a socket in the JVM's /tmp, which it opens when it gets SIGQUIT and finds a trigger file.
 * That signal kills a JVM that has no handler for it, so it is sent only to one that is known to be ready.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    long inner_pid; /* as it knows itself */
    uid_t uid;
    gid_t gid;
    int pidfd;
    int root_fd;
    int tmp_fd;
} Attachment;

#define ATTACHMENT_NONE ((Attachment){.pidfd = -1, .root_fd = -1, .tmp_fd = -1})

/* Pins the process. Ask the daemon whether it is a JVM that can be attached to after this, and before a command. */
int attach_open(Attachment *attachment, pid_t pid);

void attach_close(Attachment *attachment);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attachment, attach_close)

/*
 * Runs one of the mechanism's operations, with two arguments, and gives its output. It fails with -ETIMEDOUT if the JVM
 * does not run at all, or works for very long with nothing to show. Files that match the pattern `products`, which may
 * be NULL, show that it gets on while they grow.
 */
int attach_run(const Attachment *attachment, const char *operation, const char *first, const char *second,
               const char *products, char **ret_output);
