#include "link.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "clock.h"
#include "companion.h"
#include "descriptor.h"
#include "message.h"
#include "patience.h"
#include "proc_status.h"

#define UNREADABLE "cannot read the daemon's answer (is that profd's socket, and of this version?)"

enum {
    PRIVATE_FD = 3,
    BRIEF_PATIENCES = 2,
    MAX_STATE_BYTES = 256 << 20, /* of an answer about a process */
};

static bool is_absent(int error) {
    return error == -ENOENT || error == -ECONNREFUSED;
}

static int explain(int error, const Question *question, const char *remedy) {
    if (is_absent(error))
        return message_fail(error, "no daemon answers at %s (%s)", question->socket, remedy);
    if (error == -EAGAIN)
        return message_fail(-ETIMEDOUT,
                            "the daemon does not answer, and has too many clients waiting (is it stopped or frozen?)");
    return message_fail(error, "cannot reach the daemon at %s: %s%s", question->socket, g_strerror(-error),
                        error == -EACCES ? " (run profctl with sudo)" : "");
}

static void adopt(Link *link, int fd, const char *socket) {
    link->fd = fd;
    link->socket = socket;
    patience_apply(fd);
}

int link_open(Link *link, const Question *question) {
    adopt(link, framing_connect(question->socket), question->socket);
    return link->fd >= 0
               ? 0
               : explain(link->fd, question, "start profd, or profile without it: sudo profctl top --seconds 5");
}

int link_open_briefly(Link *link, const char *socket) {
    link->max_wait_ms = (int64_t)BRIEF_PATIENCES * patience_ms();
    return link_open(link, &(Question){.socket = (char *)socket});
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
    adopt(link, fds[0], NULL);
    scoped_fd far_fd = fds[1];
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)arguments->pdata, NULL,
                                          G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, leave_process_group,
                                          NULL, -1, -1, -1, &far_fd, &(int){PRIVATE_FD}, 1, &link->private_pid, NULL,
                                          NULL, NULL, &error))
        return message_fail(-ENOENT, "cannot start a private daemon: %s (keep profd beside profctl)", error->message);
    return 0;
}

int link_open_any(Link *link, const Question *question, pid_t only_pid) {
    adopt(link, framing_connect(question->socket), question->socket);
    if (is_absent(link->fd) && geteuid() == 0)
        return start_private(link, question, only_pid);
    return link->fd >= 0 ? 0 : explain(link->fd, question, "start profd, or run this with sudo to profile without it");
}

/* It ends when its connection does, unless it is stopped. */
static void reap_private(pid_t pid) {
    int status = 0;

    waitpid(pid, &status, WUNTRACED);
    if (WIFSTOPPED(status) && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
}

void link_close(Link *link) {
    descriptor_close(&link->fd);
    g_clear_pointer(&link->parts, g_byte_array_unref);
    g_clear_pointer(&link->next, framing_free);
    if (link->private_pid)
        reap_private(link->private_pid);
    link->private_pid = 0;
}

void link_send(const Link *link, Wire__Request request, int passed_fd) {
    if (!link->fault)
        framing_send(link->fd, &request.base, passed_fd);
}

static bool is_readable(int fd, int timeout_ms) {
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms)) > 0;
}

static bool is_stopped(pid_t child_pid) {
    siginfo_t event = {0};

    return waitid(P_PID, child_pid, &event, WSTOPPED | WNOHANG | WNOWAIT) == 0 && event.si_pid;
}

/* A daemon that runs hangs up on a client that has nothing to say. */
static bool shows_life(const Link *link, int timeout_ms) {
    if (!link->socket)
        return is_readable(link->fd, timeout_ms) || !is_stopped(link->private_pid);
    scoped_fd fd = framing_connect(link->socket);
    shutdown(fd, SHUT_WR);
    return TEMP_FAILURE_RETRY(poll((struct pollfd[]){{link->fd, POLLIN, 0}, {fd, POLLIN, 0}}, 2, timeout_ms)) > 0;
}

static int fail_for_silence(void) {
    return message_fail(
        -ETIMEDOUT,
        "the daemon does not answer: it gave no sign of life for %g s (is it stopped or frozen? " PATIENCE_VARIABLE
        " sets that limit)",
        patience_ms() / 1e3);
}

static int await_message(const Link *link) {
    uint64_t start_ns = clock_now_ns();
    int half_ms = patience_ms() / 2;

    while (!is_readable(link->fd, half_ms)) {
        if (link->max_wait_ms && clock_now_ns() - start_ns >= link->max_wait_ms * NS_PER_MS)
            return message_fail(
                -ETIMEDOUT,
                "the daemon runs, but has not answered within the limit of %g s (for longer, raise " PATIENCE_VARIABLE
                ")",
                (double)link->max_wait_ms / 1e3);
        if (!shows_life(link, half_ms))
            return fail_for_silence();
    }
    return 0;
}

static int receive_message(const Link *link, Wire__Response **ret) {
    int r = await_message(link);
    if (r < 0)
        return r;
    r = framing_receive(link->fd, &wire__response__descriptor, link->max_bytes ? link->max_bytes : MAX_RESPONSE_BYTES,
                        ret, NULL);
    if (r == -ENOTCONN || r == -ECONNRESET)
        return message_fail(r, "%s",
                            link->private_pid ? "the private daemon has ended" : "the daemon hung up (see its log)");
    if (r == -EMSGSIZE && link->max_bytes)
        return message_fail(-EFBIG, "the answer about that process is larger than the limit of %zu MB",
                            link->max_bytes >> 20);
    return r == -EAGAIN ? fail_for_silence() : r < 0 ? message_fail(r, UNREADABLE) : 0;
}

/* Returns 0 if it was only a part of a profile. */
static int receive_one(Link *link, Wire__Response **ret) {
    g_autoptr(Wire__Response) response = NULL;

    int r = receive_message(link, &response);
    if (r < 0)
        return r;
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
    int r = link->fault ? link->fault : link->next ? 1 : receive_one(link, &link->next);

    link->fault = MIN(r, 0);
    return r;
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
    int64_t usual_wait_ms = link->max_wait_ms;

    if (expected == WIRE__RESPONSE__BODY_JVM || expected == WIRE__RESPONSE__BODY_THREADS) {
        link->max_wait_ms = (int64_t)BRIEF_PATIENCES * patience_ms();
        link->max_bytes = MAX_STATE_BYTES;
    }
    link_send(link, request, -1);
    int r = link_receive(link, expected, ret);
    link->max_wait_ms = usual_wait_ms;
    link->max_bytes = 0;
    return r;
}
