/*
 * What a client sends, to a whole daemon that is confined to one idle process. The first byte of an input says who asks
 * and how, and each part is a message. No answer may show a user what is root's.
 */
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "connection.h"
#include "fuzz.h"
#include "log.h"

#define SECRET "a function of root's"
#define REFILL_NS (20 * NS_PER_SECOND)

enum {
    USER = 1000,
    ROOTS_PID = 70,
    USERS_PID = 71,
    MAX_MESSAGES = 4,
};

enum {
    IS_USER = 1 << 0,
    READS_ALL = 1 << 1,
    IS_UNFRAMED = 1 << 2,
    PASSES_PIDFD = 1 << 3,
    PASSES_OTHER = 1 << 4,
};

static const Claim CONNECTION = {.n_connections = 1};

static Counters counters;
static Settings settings;
static Service service = {.settings = &settings, .counters = &counters};
static Scope *scope;
static int idler_fd;

static void add_sample(KindId kind, uint32_t pid, uid_t uid, const char *name) {
    g_autofree char *id = g_strdup_printf("abc%061u", pid);
    g_autoptr(Labels) labels = labels_new((const char *[]){LABEL_CGROUP, "/a.slice/b.service", LABEL_UNIT, "b.service",
                                                           LABEL_CONTAINER, "shop", LABEL_CONTAINER_ID, id},
                                          4);
    g_autoptr(Module) module = module_new("/bin/program", "00ff", true);
    g_autoptr(Origin) origin = origin_new(
        &(struct record){.pid = pid, .tid = pid, .start_time_ns = clock_now_ns(), .owner = {uid, uid}, .comm = "shop"},
        labels, module);
    g_autoptr(Stack) stack = stack_new();

    stack_push(stack, stack_hold(stack, frame_new_plain(module, name, true)));
    stack_push(stack, stack_hold(stack, frame_new_plain(module, "main", true)));
    store_add(pipeline_stores(service.pipeline)[kind], (Sample){clock_now_ns(), NS_PER_MS, 1}, origin, stack);
}

/* So that the last minute is never empty. */
static void refill(void) {
    static uint64_t due_ns;

    if (clock_now_ns() < due_ns)
        return;
    due_ns = clock_now_ns() + REFILL_NS;
    for (KindId kind = 0; kind < N_KINDS; kind++) {
        add_sample(kind, ROOTS_PID, 0, SECRET);
        add_sample(kind, USERS_PID, USER, "work");
    }
}

static void send_input(int fd, uint8_t manner, Cursor input) {
    int passed_fd = manner & PASSES_PIDFD ? idler_fd : fd;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof passed_fd)];
    } control = {{CMSG_LEN(sizeof passed_fd), SOL_SOCKET, SCM_RIGHTS}};

    memcpy(CMSG_DATA(&control.header), &passed_fd, sizeof passed_fd);
    for (int i = 0; i < MAX_MESSAGES && cursor_left(&input); i++) {
        Cursor message = fuzz_take_part(&input);
        uint32_t prefix = GUINT32_TO_BE(message.size);
        struct iovec parts[] = {{&prefix, manner & IS_UNFRAMED ? 0 : sizeof prefix},
                                {(void *)message.data, message.size}};

        sendmsg(fd,
                &(struct msghdr){.msg_iov = parts,
                                 .msg_iovlen = G_N_ELEMENTS(parts),
                                 .msg_control = &control,
                                 .msg_controllen = manner & (PASSES_PIDFD | PASSES_OTHER) ? sizeof control : 0},
                0);
    }
    shutdown(fd, SHUT_WR);
}

static bool shows_secret(const Wire__Response *response) {
    bool shows = false;

    if (response->body_case == WIRE__RESPONSE__BODY_PROCESSES)
        for (size_t i = 0; i < response->processes->n_processes; i++)
            shows |= response->processes->processes[i]->pid == ROOTS_PID;
    if (response->body_case != WIRE__RESPONSE__BODY_PROFILE && response->body_case != WIRE__RESPONSE__BODY_PART)
        return shows;
    return memmem(response->profile.data, response->profile.len, SECRET, strlen(SECRET));
}

static bool converse(Cursor input) {
    uint8_t manner = cursor_u8(&input);
    uid_t uid = manner & IS_USER ? USER : 0;
    Peer peer = {getpid(), {uid, uid, manner & READS_ALL}};
    bool shows = false;
    int fds[2];

    refill();
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fds));
    send_input(fds[0], manner, input);
    g_assert_null(quota_take(service.quota, &peer.viewer, CONNECTION));
    connection_serve(&service, fds[1], peer);
    quota_give_back(service.quota, &peer.viewer, CONNECTION);
    close(fds[1]);
    for (Wire__Response *response;
         framing_receive(fds[0], &wire__response__descriptor, MAX_RESPONSE_BYTES, &response, NULL) >= 0;
         framing_free(response))
        shows |= shows_secret(response);
    close(fds[0]);
    g_assert_false(shows && uid && !(manner & READS_ALL));
    return shows;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    converse(cursor_make(bytes, size));
    return 0;
}

/* Before the search for leaks, which cannot see into the stores' own mappings. */
static void end_daemon(void) {
    history_free(service.history);
    quota_free(service.quota);
    g_assert_true(pipeline_free(service.pipeline));
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    static const uint8_t ROOT_ASKS_FOR_CPU[] = {0, 0x0a, 5, 0x12, 3, 'c', 'p', 'u'};
    pid_t idler;

    /* A request can name any process. */
    if (getpid() != 1)
        g_error("this needs a PID namespace of its own (run it with tests/fuzz/run.sh)");
    signal(SIGPIPE, SIG_IGN);
    log_set_level(LOG_ERR);
    settings = settings_default();
    scope = scope_new();
    g_assert_true(g_spawn_async(NULL, (char *[]){"/bin/sleep", "infinity", NULL}, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                NULL, &idler, NULL));
    idler_fd = pidfd_open(idler, 0);
    g_assert_cmpint(scope_add_pid(scope, idler), ==, 0);
    g_assert_cmpint(pipeline_new(scope, &settings, &counters, &service.pipeline), ==, 0);
    service.history = history_new("/nonexistent", pipeline_stores(service.pipeline), &counters);
    service.quota = quota_new(&settings);
    atexit(end_daemon);
    g_assert_true(converse(cursor_make(ROOT_ASKS_FOR_CPU, sizeof ROOT_ASKS_FOR_CPU)));
    return 0;
}
