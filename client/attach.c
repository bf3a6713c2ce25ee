#include "attach.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "descriptor.h"
#include "framing.h"
#include "message.h"
#include "proc_status.h"

#define SOCKET_NAME ".java_pid%ld"

enum {
    RETRY_MS = 10,
    MAX_WAIT_MS = 10000,
    MAX_OUTPUT_BYTES = 256 << 20,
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
    if (fd < 0)
        fd = summon_listener(attachment);
    if (seteuid(own_uid) < 0 || setegid(own_gid) < 0)
        abort();
    return fd;
}

int attach_run(const Attachment *attachment, const char *operation, const char *first, const char *second,
               char **ret_output) {
    const char *const words[] = {"1", operation, first, second, ""}; /* the protocol's version comes first */
    g_autoptr(GString) text = g_string_new(NULL);
    scoped_fd fd = connect_as_owner(attachment);
    char buffer[16384];

    if (fd < 0)
        return fd;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        g_string_append_len(text, words[i], (gssize)strlen(words[i]) + 1);
    send(fd, text->str, text->len, MSG_NOSIGNAL);
    g_string_truncate(text, 0);
    for (ssize_t n_read; text->len < MAX_OUTPUT_BYTES && (n_read = read(fd, buffer, sizeof buffer)) > 0;)
        g_string_append_len(text, buffer, n_read);
    if (!g_str_has_prefix(text->str, "0\n"))
        return message_fail(-EREMOTEIO, "process %d %s%.500s", attachment->pid, text->len ? "refused: " : "hung up",
                            g_strchomp(text->str));
    *ret_output = g_strdup(text->str + strlen("0\n"));
    return 0;
}
