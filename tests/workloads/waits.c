/* waits MODE [NUMBER]: threads that wait in known ways. Each mode prints a line once it is under way. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "workload.h"

static pthread_mutex_t mutexes[3] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static int there[2], back[2];
static double number;

static pthread_t start(const char *name, void *(*run)(void *), long argument) {
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    if (pthread_create(&thread, &attributes, run, (void *)argument))
        abort();
    pthread_setname_np(thread, name);
    return thread;
}

static void put(int fd) {
    if (write(fd, "", 1) < 0)
        abort();
}

static void get(int fd) {
    if (read(fd, &(char){0}, 1) <= 0)
        exit(0);
}

static double now(void) {
    return seconds_of(CLOCK_MONOTONIC);
}

static void begin(void) {
    puts("ready");
    get(STDIN_FILENO);
}

DISTINCT static void computing(void) {
    for (double end = now() + 0.004; now() < end;)
        spin(2000);
}

DISTINCT static void sleeping(void) {
    usleep(3000);
    KEEP_FRAME();
}

DISTINCT static void reading(void) {
    get(back[0]);
    KEEP_FRAME();
}

DISTINCT static void locking(void) {
    pthread_mutex_lock(mutexes);
    pthread_mutex_unlock(mutexes);
    KEEP_FRAME();
}

DISTINCT static void *holding(void *unused) {
    for (;;) {
        get(there[0]);
        pthread_mutex_lock(mutexes);
        usleep(1000);
        put(back[1]);
        usleep(2000);
        pthread_mutex_unlock(mutexes);
    }
}

/* Prints the seconds in each part. */
static void split(void) {
    void (*const parts[])(void) = {computing, sleeping, reading, locking};
    double spent[4] = {0};

    start("holder", holding, 0);
    begin();
    for (double end = now() + number; now() < end;) {
        for (int i = 0; i < 4; i++) {
            if (parts[i] == reading)
                put(there[1]);
            double since = now();
            parts[i]();
            spent[i] += now() - since;
        }
    }
    printf("%f %f %f %f\n", spent[0], spent[1], spent[2], spent[3]);
}

/* Both are at the same depth, so that only the stack's contents tell them apart. */
DISTINCT static void short_wait(void) {
    usleep(50);
    KEEP_FRAME();
}

DISTINCT static void other_short_wait(void) {
    usleep(50);
    KEEP_FRAME();
}

DISTINCT static void first_caller(void) {
    short_wait();
    KEEP_FRAME();
}

DISTINCT static void second_caller(void) {
    other_short_wait();
    KEEP_FRAME();
}

DISTINCT static void long_wait(double seconds) {
    usleep((useconds_t)(seconds * 1e6));
    KEEP_FRAME();
}

static void lengths(void) {
    prctl(PR_SET_TIMERSLACK, 1);
    begin();
    for (double end = now() + number; now() < end;) {
        first_caller();
        second_caller();
    }
    long_wait(number);
    puts("done");
}

DISTINCT static void *idle(void *unused) {
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

    pthread_mutex_lock(mutexes + 2);
    for (;;)
        pthread_cond_wait(&never, mutexes + 2);
}

static void idlers(void) {
    for (int i = 0; i < number; i++)
        start("idle", idle, 0);
}

DISTINCT static void *embrace(void *index) {
    pthread_mutex_lock(mutexes + (long)index);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(mutexes + ((long)index + 1) % 2);
    return NULL;
}

DISTINCT static void *embrace_for_a_while(void *index) {
    pthread_mutex_lock(mutexes + (long)index);
    pthread_barrier_wait(&barrier);
    pthread_mutex_timedlock(mutexes + ((long)index + 1) % 2, &(struct timespec){time(NULL) + 600});
    return NULL;
}

DISTINCT static void *queue_up(void *unused) {
    pthread_mutex_lock(mutexes);
    return NULL;
}

/* The number is the protocol or the robustness of the mutexes, or 3 for waits that time out. */
static void deadlock(void) {
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    if (number == 1)
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_settype(&attributes, number == 2 ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_NORMAL);
    pthread_barrier_init(&barrier, NULL, 3);
    for (long i = 0; i < 2; i++)
        pthread_mutex_init(mutexes + i, &attributes);
    start("left", number == 3 ? embrace_for_a_while : embrace, 0);
    start("right", number == 3 ? embrace_for_a_while : embrace, 1);
    pthread_barrier_wait(&barrier);
    start("bystander", queue_up, 0);
}

/* Takes two mutexes in either order, but never both orders at once. */
DISTINCT static void *contend(void *index) {
    for (long turn = (long)index;; turn++) {
        if (turn % 3 == 0)
            pthread_mutex_lock(mutexes + 2);
        pthread_mutex_lock(mutexes + turn % 2);
        if (turn % 3 == 0)
            pthread_mutex_lock(mutexes + 1 - turn % 2);
        usleep(turn % 200);
        if (turn % 3 == 0) {
            pthread_mutex_unlock(mutexes + 1 - turn % 2);
            pthread_mutex_unlock(mutexes + 2);
        }
        pthread_mutex_unlock(mutexes + turn % 2);
    }
}

static void contention(void) {
    for (long i = 0; i < number; i++)
        start("rival", contend, i);
}

DISTINCT static void without_the_lock(void) {
    usleep(100);
    KEEP_FRAME();
}

DISTINCT static void with_the_lock(void) {
    usleep(20);
    KEEP_FRAME();
}

DISTINCT static void *take_turns(void *unused) {
    for (;;) {
        pthread_mutex_lock(mutexes);
        with_the_lock();
        pthread_mutex_unlock(mutexes);
        without_the_lock();
    }
}

static void turns(void) {
    for (long i = 0; i < number; i++)
        start("rival", take_turns, i);
}

DISTINCT static void *wait_in(void *way) {
    int pair[2], epoll_fd = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};

    if ((long)way == 3 ? pipe(pair) : socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
        abort();
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, pair[0], &event);
    if ((long)way == 0)
        get(pair[0]);
    else if ((long)way == 1)
        epoll_wait(epoll_fd, &event, 1, -1);
    else if ((long)way <= 3)
        poll(&(struct pollfd){pair[0], POLLIN}, 1, -1);
    else if ((long)way == 4)
        pthread_rwlock_rdlock(&rwlock);
    while ((long)way == 5)
        flock(open("file", O_CREAT | O_RDWR, 0600), LOCK_EX);
    for (int fd = open("disk", O_CREAT | O_RDWR | O_SYNC, 0600); (long)way == 6; lseek(fd, 0, SEEK_SET))
        put(fd);
    for (;;)
        computing();
}

/* It makes files where it is started. */
static void states(void) {
    const char *names[] = {"read socket", "epoll socket", "poll socket", "poll pipe",
                           "rwlock",      "flock",        "sync",        "compute"};

    pthread_rwlock_wrlock(&rwlock);
    for (long i = 0; i < 8; i++)
        start(names[i], wait_in, i);
}

DISTINCT static void *echo(void *unused) {
    for (;;) {
        get(there[0]);
        put(back[1]);
    }
}

/* For each line of input, prints the context switches a second. Run it on one CPU. */
static void switches(void) {
    start("echo", echo, 0);
    for (begin();; get(STDIN_FILENO)) {
        long n_trips = 0;
        for (double end = now() + number; now() < end; n_trips++) {
            put(there[1]);
            get(back[0]);
        }
        printf("%f\n", 2 * (double)n_trips / number);
    }
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"split", split},   {"lengths", lengths},       {"idle", idlers},       {"deadlock", deadlock},
                 {"states", states}, {"contention", contention}, {"switches", switches}, {"turns", turns}};

    number = number_argument(argc, argv, 2);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (pipe(there) || pipe(back))
        abort();
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].run();
    usleep(100000);
    begin();
}
