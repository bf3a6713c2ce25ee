#include "link.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "descriptor.h"
#include "message.h"
#include "proc_status.h"

enum {
    PRIVATE_FD = 3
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

static char *find_daemon(void) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(self ? self : "/");
    g_autofree char *beside = g_build_filename(directory, "profd", NULL);

    return access(beside, X_OK) == 0 ? g_steal_pointer(&beside) : g_build_filename(directory, "../sbin/profd", NULL);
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

    g_ptr_array_add(arguments, find_daemon());
    g_ptr_array_add(arguments, g_strdup_printf("--connection=%d", PRIVATE_FD));
    if (!question->kind || question->kind->id != KIND_ALLOC || question->is_native)
        g_ptr_array_add(arguments, g_strdup("--set=jvm.alloc=off"));
    if (!question->kind || question->kind->id != KIND_FAULTS)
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
    if (link->private_pid)
        waitpid(link->private_pid, NULL, 0);
    link->private_pid = 0;
}

void link_send(const Link *link, Wire__Request request, int passed_fd) {
    framing_send(link->fd, &request.base, passed_fd);
}

int link_receive(const Link *link, Wire__Response__BodyCase expected, Wire__Response **ret) {
    g_autoptr(Wire__Response) response = NULL;

    int r = framing_receive(link->fd, &wire__response__descriptor, MAX_RESPONSE_BYTES, &response, NULL);
    if (r == -ENOTCONN || r == -ECONNRESET)
        return message_fail(r, "%s",
                            link->private_pid ? "the private daemon has ended" : "the daemon hung up (see its log)");
    if (r >= 0 && response->body_case == WIRE__RESPONSE__BODY_NEEDS_RECORDING)
        return -EINPROGRESS;
    if (r < 0 || (response->body_case != expected && response->body_case != WIRE__RESPONSE__BODY_ERROR))
        return message_fail(r, "cannot read the daemon's answer (is that profd's socket, and of this version?)");
    for (size_t i = 0; i < response->n_warnings; i++)
        message_print("%s", response->warnings[i]);
    if (response->body_case != expected)
        return message_fail(-EREMOTEIO, "%s", response->error);
    *ret = g_steal_pointer(&response);
    return 0;
}
