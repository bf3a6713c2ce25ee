#include "identity.h"

#include <stdio.h>

#include "clock.h"
#include "descriptor.h"

enum {
    FIELD_STATE = 3, /* of /proc/PID/stat, as proc(5) numbers them */
    FIELD_N_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_START_STACK = 28,
};

typedef struct {
    bool has_ended;
    uint64_t start_ticks;
    uint64_t start_stack;
} Stat;

static int open_directory(pid_t id) {
    char path[32];

    snprintf(path, sizeof path, "/proc/%d", id);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static Stat read_stat(int directory_fd) {
    g_autofree char *text = descriptor_load_text(directory_fd, "stat");
    char *next = text ? strrchr(text, ')') : NULL;
    uint64_t fields[FIELD_START_STACK + 1];

    if (!next || strlen(next) < sizeof ") S")
        return (Stat){.has_ended = true};
    char state = next[2];
    next += strlen(") S");
    for (int i = FIELD_STATE + 1; i <= FIELD_START_STACK; i++)
        fields[i] = strtoull(next, &next, 10);
    return (Stat){state == 'Z' && fields[FIELD_N_THREADS] <= 1, fields[FIELD_START_TIME], fields[FIELD_START_STACK]};
}

static uint64_t to_ticks(uint64_t time_ns) {
    return time_ns / (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

bool identity_is_alive(pid_t pid, uint64_t start_time_ns) {
    scoped_fd directory_fd = open_directory(pid);
    Stat stat = read_stat(directory_fd);

    return !stat.has_ended && stat.start_ticks == to_ticks(start_time_ns);
}

static uint64_t stack_of(pid_t id) {
    scoped_fd directory_fd = open_directory(id);

    return read_stat(directory_fd).start_stack;
}

pid_t identity_find_thread(pid_t pid) {
    if (stack_of(pid))
        return pid;
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
    for (const char *name; threads && (name = g_dir_read_name(threads));)
        if (stack_of((pid_t)strtol(name, NULL, 10)))
            return (pid_t)strtol(name, NULL, 10);
    return -1;
}

bool identity_read(Identity *identity) {
    scoped_fd directory_fd = open_directory(identity->pid);
    pid_t tid = identity_find_thread(identity->pid);

    if (tid < 0)
        return false;
    identity->tid = tid;
    identity->start_time_ns = read_stat(directory_fd).start_ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
    identity->start_stack = stack_of(tid);
    return identity->start_stack;
}

static int open_through(const Identity *identity, pid_t id, const char *name, int flags) {
    scoped_fd directory_fd = open_directory(id);
    scoped_fd fd = openat(directory_fd, name, flags | O_CLOEXEC);
    char leader[32];

    if (fd < 0)
        return -ESRCH;
    /* After the open, which is what binds the descriptor to an address space. */
    Stat stat = read_stat(directory_fd);
    snprintf(leader, sizeof leader, "task/%d", identity->pid);
    bool is_member = id == identity->pid ? stat.start_ticks == to_ticks(identity->start_time_ns)
                                         : faccessat(directory_fd, leader, F_OK, 0) == 0 &&
                                               identity_is_alive(identity->pid, identity->start_time_ns);
    return is_member && stat.start_stack && stat.start_stack == identity->start_stack ? g_steal_fd(&fd) : -ESRCH;
}

int identity_open(const Identity *identity, const char *name, int flags) {
    int fd = open_through(identity, identity->pid, name, flags);

    return fd >= 0 || identity->tid == identity->pid ? fd : open_through(identity, identity->tid, name, flags);
}

char *identity_load(const Identity *identity, const char *name) {
    scoped_fd fd = identity_open(identity, name, O_RDONLY);

    return fd < 0 ? NULL : descriptor_load_rest(fd);
}
