#include "link.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "companion.h"
#include "descriptor.h"
#include "message.h"
#include "proc_status.h"

#define UNREADABLE "cannot read the daemon's answer (is that profd's socket, and of this version?)"

enum {
    PRIVATE_FD = 3,
    PATIENCE_SECONDS = 60,
};

static bool is_absent(int error) {
    return error == -ENOENT || error == -ECONNREFUSED;
}

static int explain(int error, const Question *question, const char *remedy) {
    if (is_absent(error))
        return message_fail(error, "no daemon answers at %s (%s)", question->socket, remedy);
    return message_fail(error, "cannot reach the daemon at %s: %s%s", question->socket, g_strerror(-error),
                        error == -EACCES ? " (run profctl with sudo)" : "");
}

int link_open(Link *link, const Question *question) {
    link->fd = framing_connect(question->socket);
    return link->fd >= 0
               ? 0
               : explain(link->fd, question, "start profd, or profile without it: sudo profctl top --seconds 5");
}

int link_open_briefly(Link *link, const char *socket) {
    int r = link_open(link, &(Question){.socket = (char *)socket});

    if (r >= 0)
        setsockopt(link->fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_SECONDS}, sizeof(struct timeval));
    return r;
}

static int add_scope(GPtrArray *arguments, const Question *question, pid_t only_pid) {
    const Wire__Selection *selection = &question->selection;
    guint n_before = arguments->len;

    if (only_pid)
        g_ptr_array_add(arguments, g_strdup_printf("--pid=%d", only_pid));
    for (size_t i = 0; i < selection->n_pids; i++)
        g_ptr_array_add(arguments, g_strdup_printf("--pid=%u", selection->pids[i]));
    if (arguments->len == n_before && selection->tid) {
        long pid = proc_status_read((pid_t)selection->tid, "Tgid");

        if (pid < 0)
            return message_fail(-ESRCH, "there is no thread %u", selection->tid);
        g_ptr_array_add(arguments, g_strdup_printf("--pid=%ld", pid));
    }
    if (arguments->len == n_before && question->cgroup)
        g_ptr_array_add(arguments, g_strconcat("--cgroup=", question->cgroup, NULL));
    return 0;
}

/* Or the terminal's Ctrl-C would end it before it has answered. */
static void leave_process_group(void *unused) {
    setsid();
}

static int start_private(Link *link, const Question *question, pid_t only_pid) {
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    g_autoptr(GError) error = NULL;
    int fds[2];

    g_ptr_array_add(arguments, companion_find("profd", "../sbin"));
    g_ptr_array_add(arguments, g_strdup_printf("--connection=%d", PRIVATE_FD));
    g_ptr_array_add(arguments, g_strdup("--set=history=off"));
    if (question->kind ? question->kind->id != KIND_ALLOC || question->is_native : !question->wants_every_kind)
        g_ptr_array_add(arguments, g_strdup("--set=jvm.alloc=off"));
    if (question->kind ? question->kind->id != KIND_FAULTS : !question->wants_every_kind)
        g_ptr_array_add(arguments, g_strdup("--set=faults=off"));
    int r = add_scope(arguments, question, only_pid);
    if (r < 0)
        return r;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
        return message_fail(-errno, "cannot start a private daemon: %s", g_strerror(errno));
    link->fd = fds[0];
    scoped_fd far_fd = fds[1];
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)arguments->pdata, NULL,
                                          G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, leave_process_group,
                                          NULL, -1, -1, -1, &far_fd, &(int){PRIVATE_FD}, 1, &link->private_pid, NULL,
                                          NULL, NULL, &error))
        return message_fail(-ENOENT, "cannot start a private daemon: %s (keep profd beside profctl)", error->message);
    return 0;
}

int link_open_any(Link *link, const Question *question, pid_t only_pid) {
    link->fd = framing_connect(question->socket);
    if (is_absent(link->fd) && geteuid() == 0)
        return start_private(link, question, only_pid);
    return link->fd >= 0 ? 0 : explain(link->fd, question, "start profd, or run this with sudo to profile without it");
}

void link_close(Link *link) {
    descriptor_close(&link->fd);
    g_clear_pointer(&link->parts, g_byte_array_unref);
    g_clear_pointer(&link->next, framing_free);
    if (link->private_pid)
        waitpid(link->private_pid, NULL, 0);
    link->private_pid = 0;
}

void link_send(const Link *link, Wire__Request request, int passed_fd) {
    framing_send(link->fd, &request.base, passed_fd);
}

/* Returns 0 if it was only a part of a profile. */
static int receive_one(Link *link, Wire__Response **ret) {
    g_autoptr(Wire__Response) response = NULL;

    int r = framing_receive(link->fd, &wire__response__descriptor, MAX_RESPONSE_BYTES, &response, NULL);
    if (r == -ENOTCONN || r == -ECONNRESET)
        return message_fail(r, "%s",
                            link->private_pid ? "the private daemon has ended" : "the daemon hung up (see its log)");
    if (r < 0)
        return message_fail(r, UNREADABLE);
    bool is_part = response->body_case == WIRE__RESPONSE__BODY_PART;
    if (is_part || (link->parts && response->body_case == WIRE__RESPONSE__BODY_PROFILE)) {
        link->parts = link->parts ? link->parts : g_byte_array_new();
        if (link->parts->len + response->part.len > MAX_RESPONSE_BYTES)
            return message_fail(
                -EFBIG,
                "the profile is larger than the limit of 1 GB (ask for a shorter time, or for fewer processes)");
        g_byte_array_append(link->parts, response->part.data, response->part.len);
    }
    if (is_part)
        return 0;
    if (link->parts && response->body_case == WIRE__RESPONSE__BODY_PROFILE) {
        free(response->profile.data);
        response->profile.data = g_byte_array_steal(link->parts, &response->profile.len);
    }
    g_clear_pointer(&link->parts, g_byte_array_unref);
    *ret = g_steal_pointer(&response);
    return 1;
}

int link_poll(Link *link) {
    return link->next ? 1 : receive_one(link, &link->next);
}

int link_receive(Link *link, Wire__Response__BodyCase expected, Wire__Response **ret) {
    int r;

    while (!(r = link_poll(link)))
        continue;
    g_autoptr(Wire__Response) response = g_steal_pointer(&link->next);
    if (r < 0 || response->body_case == WIRE__RESPONSE__BODY_NEEDS_RECORDING)
        return r < 0 ? r : -EINPROGRESS;
    if (response->body_case == WIRE__RESPONSE__BODY_BUSY)
        return message_fail(-EBUSY, "%s", response->busy);
    if (response->body_case != expected && response->body_case != WIRE__RESPONSE__BODY_ERROR)
        return message_fail(-EPROTO, UNREADABLE);
    for (size_t i = 0; i < response->n_warnings; i++)
        message_print("%s", response->warnings[i]);
    if (response->body_case != expected)
        return message_fail(-EREMOTEIO, "%s", response->error);
    *ret = g_steal_pointer(&response);
    return 0;
}

int link_receive_profile(Link *link, Profile **ret) {
    g_autoptr(Wire__Response) response = NULL;
    const char *fault;

    int r = link_receive(link, WIRE__RESPONSE__BODY_PROFILE, &response);
    if (r < 0)
        return r;
    r = profile_decode(response->profile.data, response->profile.len, ret, &fault);
    return r < 0 ? message_fail(r, "cannot read the daemon's profile: %s", fault) : 0;
}

int link_ask(Link *link, Wire__Request request, Wire__Response__BodyCase expected, Wire__Response **ret) {
    link_send(link, request, -1);
    return link_receive(link, expected, ret);
}
