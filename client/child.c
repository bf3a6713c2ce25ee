#include "child.h"

#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "clock.h"
#include "descriptor.h"
#include "message.h"

static G_NORETURN void become_command(int gate_fd, char **command, bool spares_stdout) {
    char go;

    if (read(gate_fd, &go, sizeof go) <= 0)
        _exit(EXIT_SUCCESS);
    if (spares_stdout)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(command[0], command);
    send(gate_fd, &(int){errno}, sizeof(int), MSG_NOSIGNAL);
    _exit(EXIT_SUCCESS);
}

int child_fork(Child *child, char **command, bool spares_stdout) {
    int fds[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0 ? -1 : fork();

    if (pid < 0)
        return message_fail(-errno, "cannot start %s: %s", command[0], g_strerror(errno));
    close(fds[pid != 0]);
    if (pid == 0)
        become_command(fds[1], command, spares_stdout);
    *child = (Child){command[0], pid, pidfd_open(pid, 0), fds[0]};
    return child->pidfd < 0 ? message_fail(-errno, "cannot start %s: %s", command[0], g_strerror(errno)) : 0;
}

int child_release(Child *child) {
    scoped_fd gate_fd = g_steal_fd(&child->gate_fd);
    int error;

    child->released_ns = clock_now_ns();
    send(gate_fd, "", 1, MSG_NOSIGNAL);
    if (read(gate_fd, &error, sizeof error) == sizeof error)
        return message_fail(-ECHILD, "cannot run %s: %s", child->name, g_strerror(error));
    return 0;
}

int child_finish(Child *child) {
    struct rusage usage = {0};
    int status = 0;

    descriptor_close(&child->gate_fd);
    descriptor_close(&child->pidfd);
    if (child->pid)
        wait4(child->pid, &status, 0, &usage);
    child->cpu_ns = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_SECOND +
                    (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
    child->pid = 0;
    if (WIFEXITED(status) && WEXITSTATUS(status))
        return message_fail(-ECHILD, "%s exited with status %d", child->name, WEXITSTATUS(status));
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT)
        return message_fail(-ECHILD, "%s was ended by a signal: %s", child->name, g_strsignal(WTERMSIG(status)));
    return 0;
}
