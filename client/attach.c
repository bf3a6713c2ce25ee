#include "attach.h"

#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "clock.h"
#include "descriptor.h"
#include "framing.h"
#include "message.h"
#include "patience.h"
#include "proc_status.h"

#define SOCKET_NAME ".java_pid%ld"

enum {
    RETRY_MS = 10,
    MAX_WAIT_MS = 10000,
    MAX_OUTPUT_BYTES = 256 << 20,
    MAX_FRUITLESS_PATIENCES = 20, /* a full collection of a huge heap takes minutes */
};

int attach_open(Attachment *attachment, pid_t pid) {
    g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);

    *attachment = (Attachment){.pid = pid, .pidfd = pidfd_open(pid, 0), .root_fd = -1, .tmp_fd = -1};
    if (attachment->pidfd < 0)
        return message_fail(-ESRCH, "there is no process %d (`profctl ps` lists the processes with samples)", pid);
    attachment->inner_pid = proc_status_read(pid, "NStgid");
    attachment->uid = proc_status_read(pid, "Uid");
    attachment->gid = proc_status_read(pid, "Gid");
    attachment->root_fd = open(root, O_PATH | O_CLOEXEC);
    attachment->tmp_fd = attachment->root_fd < 0 ? -errno : descriptor_find_in_root(attachment->root_fd, "/tmp");
    if (attachment->tmp_fd < 0)
        return message_fail(attachment->tmp_fd, "cannot reach the /tmp of process %d: %s", pid,
                            g_strerror(-attachment->tmp_fd));
    return 0;
}

void attach_close(Attachment *attachment) {
    descriptor_close(&attachment->pidfd);
    descriptor_close(&attachment->root_fd);
    descriptor_close(&attachment->tmp_fd);
}

/* The name is the process's to choose, so it must be a socket of that very process, and no link. */
static int connect_to_listener(const Attachment *attachment) {
    g_autofree char *name = g_strdup_printf(SOCKET_NAME, attachment->inner_pid);
    scoped_fd path_fd = openat(attachment->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", path_fd);
    struct ucred peer = {0};
    struct stat status;

    if (path_fd < 0 || fstat(path_fd, &status) < 0 || !S_ISSOCK(status.st_mode))
        return -ENOENT;
    scoped_fd fd = framing_connect(path);
    if (fd == -EAGAIN)
        return fd;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid == attachment->pid ? g_steal_fd(&fd) : -ENOENT;
}

static bool catches_quit(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = descriptor_load_text(AT_FDCWD, path);
    const char *line = status ? strstr(status, "\nSigCgt:") : NULL;

    return line && (strtoull(line + strlen("\nSigCgt:"), NULL, 16) & 1U << (SIGQUIT - 1));
}

static int summon_listener(const Attachment *attachment) {
    g_autofree char *trigger = g_strdup_printf(".attach_pid%ld", attachment->inner_pid);
    g_autofree char *socket_name = g_strdup_printf(SOCKET_NAME, attachment->inner_pid);
    struct stat left; /* by an earlier JVM with the same PID */
    int fd = -ENOENT;

    if (!catches_quit(attachment->pid))
        return message_fail(
            -EPERM,
            "will not signal process %d, since SIGQUIT would kill it (under -Xrs, a JVM whose socket in "
            "/tmp is gone must be restarted)",
            attachment->pid);
    if (fstatat(attachment->tmp_fd, socket_name, &left, AT_SYMLINK_NOFOLLOW) == 0 && attachment->uid &&
        left.st_uid != attachment->uid)
        return message_fail(-EEXIST, "cannot attach to process %d: another user's /tmp/%s is in its way (remove it)",
                            attachment->pid, socket_name);
    if (mknodat(attachment->tmp_fd, trigger, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return message_fail(-errno, "cannot attach to process %d: cannot write to its /tmp: %s", attachment->pid,
                            g_strerror(errno));
    pidfd_send_signal(attachment->pidfd, SIGQUIT, NULL, 0);
    for (int waited_ms = 0; fd < 0 && waited_ms < MAX_WAIT_MS; waited_ms += RETRY_MS) {
        if (poll(&(struct pollfd){attachment->pidfd, POLLIN, 0}, 1, RETRY_MS) > 0)
            break;
        fd = connect_to_listener(attachment);
    }
    unlinkat(attachment->tmp_fd, trigger, 0);
    return fd >= 0
               ? fd
               : message_fail(-ETIMEDOUT, "process %d did not answer the request to attach (is it stopped or frozen?)",
                              attachment->pid);
}

/* As the JVM's own user: JDK 8 accepts no other, not even root. */
static int connect_as_owner(const Attachment *attachment) {
    uid_t own_uid = geteuid();
    gid_t own_gid = getegid();

    if (setegid(attachment->gid) < 0 || seteuid(attachment->uid) < 0)
        return message_fail(-EPERM, "process %d is another user's (run profctl with sudo)", attachment->pid);
    int fd = connect_to_listener(attachment);
    if (fd == -EAGAIN)
        message_print("process %d does not answer, and has too many requests waiting (is it stopped or frozen?)",
                      attachment->pid);
    else if (fd < 0)
        fd = summon_listener(attachment);
    if (seteuid(own_uid) < 0 || setegid(own_gid) < 0)
        abort();
    return fd;
}

static uint64_t read_cpu_ns(pid_t pid) {
    clockid_t clock;
    struct timespec time;

    return clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0 ? clock_to_ns(time) : 0;
}

static uint64_t sum_sizes(const char *pattern) {
    uint64_t size_bytes = 0;
    struct stat status;
    glob_t found;

    if (!pattern || glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
        return 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        size_bytes += lstat(found.gl_pathv[i], &status) == 0 ? status.st_size : 0;
    globfree(&found);
    return size_bytes;
}

/* A JVM says nothing until it has finished. One that is alive always takes some CPU time, if only for its timers. */
static int await_answer(pid_t pid, int fd, const char *products) {
    uint64_t most_bytes = 0;

    for (int n_fruitless = 0; n_fruitless < MAX_FRUITLESS_PATIENCES;) {
        uint64_t cpu_ns = read_cpu_ns(pid);

        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN, 0}, 1, patience_ms())) > 0)
            return 0;
        if (read_cpu_ns(pid) == cpu_ns)
            return message_fail(
                -ETIMEDOUT,
                "process %d does not answer: it has not run for %g s (is it stopped or frozen? " PATIENCE_VARIABLE
                " sets that limit)",
                pid, patience_ms() / 1e3);
        uint64_t size_bytes = sum_sizes(products);
        n_fruitless = size_bytes > most_bytes ? 0 : n_fruitless + 1;
        most_bytes = MAX(most_bytes, size_bytes);
    }
    return message_fail(-ETIMEDOUT,
                        "process %d runs, but has not answered within the limit of %g s (`profctl threads` shows "
                        "what it does; for longer, raise " PATIENCE_VARIABLE ")",
                        pid, MAX_FRUITLESS_PATIENCES * (patience_ms() / 1e3));
}

static int read_answer(pid_t pid, int fd, char **ret_output) {
    g_autoptr(GString) text = NULL;

    patience_apply(fd);
    int r = descriptor_read_rest(fd, MAX_OUTPUT_BYTES, &text);
    if (r == -EFBIG)
        return message_fail(r, "the answer of process %d is larger than the limit of %d MB", pid,
                            MAX_OUTPUT_BYTES >> 20);
    if (r == -EAGAIN)
        return message_fail(-ETIMEDOUT, "process %d does not answer: it broke off for %g s (is it stopped or frozen?)",
                            pid, patience_ms() / 1e3);
    if (r < 0 || !text->len)
        return message_fail(-EREMOTEIO, "process %d hung up", pid);
    if (!g_str_has_prefix(text->str, "0\n"))
        return message_fail(-EREMOTEIO, "process %d refused: %.500s", pid, g_strchomp(text->str));
    *ret_output = g_strdup(text->str + strlen("0\n"));
    return 0;
}

int attach_run(const Attachment *attachment, const char *operation, const char *first, const char *second,
               const char *products, char **ret_output) {
    const char *const words[] = {"1", operation, first, second, ""}; /* the protocol's version comes first */
    g_autoptr(GString) request = g_string_new(NULL);
    scoped_fd fd = connect_as_owner(attachment);

    if (fd < 0)
        return fd;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        g_string_append_len(request, words[i], (gssize)strlen(words[i]) + 1);
    send(fd, request->str, request->len, MSG_NOSIGNAL);
    int r = await_answer(attachment->pid, fd, products);
    return r < 0 ? r : read_answer(attachment->pid, fd, ret_output);
}
