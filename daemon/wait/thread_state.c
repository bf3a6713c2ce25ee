#include "thread_state.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/select.h>

#include "clock.h"
#include "descriptor.h"
#include "syscalls_x86_64.h"

/* The kernel lists all that an epoll watches, however little is read. One that is slow to list is trusted longer. */
#define EPOLL_TRUST_NS (5 * NS_PER_SECOND)

enum {
    MAX_WATCHED = FD_SETSIZE, /* descriptors of one wait that are looked at */
    MAX_EPOLLS = 1024,
    MAX_EPOLL_INFO_BYTES = MAX_WATCHED * 128, /* with a line for each */
    EPOLL_TRUST_FACTOR = 1000,                /* times what the listing took */
};

const char *const STATE_NAMES[N_STATES] = {"running", "runnable", "sleeping", "disk", "network", "lock"};

typedef struct {
    uint64_t trusted_ns;
    bool has_socket;
} Epoll;

Table thread_state_new_epolls(void) {
    return TABLE_OF(Epoll);
}

/* By the link's text, since stat(2) would ask a file system that may not answer. */
static bool is_socket(const Glance *glance, int fd) {
    char path[64], target[sizeof "socket:" - 1];

    snprintf(path, sizeof path, "/proc/%u/fd/%d", glance->record.tid, fd);
    return readlink(path, target, sizeof target) == sizeof target && memcmp(target, "socket:", sizeof target) == 0;
}

static bool polls_socket(const Glance *glance, Process *process) {
    struct pollfd watched[MAX_WATCHED];
    size_t size = MIN(syscall_argument(glance, 1), MAX_WATCHED) * sizeof *watched;
    size_t n_watched = process_read(process, syscall_argument(glance, 0), watched, size) / sizeof *watched;

    for (size_t i = 0; i < n_watched; i++)
        if (is_socket(glance, watched[i].fd))
            return true;
    return false;
}

static bool selects_socket(const Glance *glance, Process *process) {
    unsigned n_fds = MIN(syscall_argument(glance, 0), FD_SETSIZE);

    for (int set = 1; set <= 2; set++) {
        fd_set watched = {0};
        process_read(process, syscall_argument(glance, set), &watched, (n_fds + 7) / 8);
        for (unsigned fd = 0; fd < n_fds; fd++)
            if (FD_ISSET(fd, &watched) && is_socket(glance, (int)fd))
                return true;
    }
    return false;
}

static bool lists_socket(const Glance *glance, uint32_t epoll_fd) {
    g_autofree char *path = g_strdup_printf("/proc/%u/fdinfo/%u", glance->record.tid, epoll_fd);
    g_autofree char *info = g_malloc(MAX_EPOLL_INFO_BYTES + 1);
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, info, MAX_EPOLL_INFO_BYTES);
    char *next = info;

    info[MAX(size, 0)] = '\0';
    for (int i = 0; i < MAX_WATCHED && (next = strstr(next, "tfd:")); i++)
        if (is_socket(glance, (int)strtol(next + strlen("tfd:"), &next, 10)))
            return true;
    return false;
}

static bool epolls_socket(const Glance *glance, Table *epolls) {
    uint32_t fd = syscall_argument(glance, 0);

    if (epolls->n_entries >= MAX_EPOLLS)
        table_clear(epolls, NULL);
    Epoll *epoll = table_add(epolls, fd);
    if (glance->record.time_ns < epoll->trusted_ns)
        return epoll->has_socket;
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    epoll->has_socket = lists_socket(glance, fd);
    cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    epoll->trusted_ns = glance->record.time_ns + MAX(EPOLL_TRUST_NS, EPOLL_TRUST_FACTOR * cpu_ns);
    return epoll->has_socket;
}

static bool waits_for_network(const Glance *glance, Process *process, Table *epolls) {
    switch (syscall_kind(glance)) {
    case SYSCALL_SOCKET:
        return true;
    case SYSCALL_TRANSFER:
        return is_socket(glance, (int)syscall_argument(glance, 0));
    case SYSCALL_POLL:
        return polls_socket(glance, process);
    case SYSCALL_SELECT:
        return selects_socket(glance, process);
    case SYSCALL_EPOLL:
        return epolls_socket(glance, epolls);
    default:
        return false;
    }
}

ThreadState thread_state_of(const Glance *glance, Process *process, Table *epolls) {
    const struct look *look = &glance->look;

    if (look->state == TASK_ON_CPU || look->state == TASK_DISPLACED)
        return STATE_RUNNING;
    if (look->state == TASK_RUNNABLE)
        return STATE_RUNNABLE;
    if (look->state == TASK_IN_IO)
        return STATE_DISK;
    if (waits_for_network(glance, process, epolls))
        return STATE_NETWORK;
    /* A file system also waits for its journal and its server, which the kernel does not count as I/O. */
    return look->state == TASK_UNINTERRUPTIBLE && look->syscall >= 0 && syscall_kind(glance) != SYSCALL_MEMORY
               ? STATE_DISK
               : STATE_SLEEPING;
}
