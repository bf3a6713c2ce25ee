/* edges EDGE SECONDS [PROGRAM]: spends its time where a profiler's assumptions about code and processes end. */
#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static double seconds;
static char **arguments;

DISTINCT static void leaf(void) {
    burn(seconds);
}

DISTINCT __attribute__((noreturn)) static void never_return(void) {
    leaf();
    _exit(0);
}

/* Its return address is the first byte of whatever comes next. */
DISTINCT static void edge_noreturn(void) {
    never_return();
}

DISTINCT static void edge_plt(void) {
    while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < seconds)
        for (int i = 0; i < 10000; i++)
            __asm__ volatile("call labs@PLT" ::: "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory");
}

DISTINCT static void handler(int number) {
    never_return();
}

/* It is interrupted at its first byte, where an address minus one is another function's. */
DISTINCT __attribute__((naked)) static void trap_at_once(void) {
    __asm__("ud2");
}

DISTINCT static void edge_trap(void) {
    signal(SIGILL, handler);
    trap_at_once();
    KEEP_FRAME();
}

DISTINCT static void inner_handler(int number) {
    leaf();
    KEEP_FRAME();
}

DISTINCT static void outer_handler(int number) {
    raise(SIGUSR2);
    KEEP_FRAME();
}

DISTINCT static void edge_signals(void) {
    signal(SIGUSR1, outer_handler);
    signal(SIGUSR2, inner_handler);
    raise(SIGUSR1);
    KEEP_FRAME();
}

static void *become_the_program(void *unused) {
    leaf();
    execl(arguments[3], arguments[3], arguments[2], NULL);
    abort();
}

/* The thread takes over the number of the first. */
static void edge_thread_exec(void) {
    pthread_create(&(pthread_t){0}, NULL, become_the_program, NULL);
    pause();
}

/* The child has no memory of its own until it runs the program. */
static void edge_vfork(void) {
    if (vfork() == 0)             // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        become_the_program(NULL); // NOLINT(clang-analyzer-unix.Vfork)
    wait(NULL);
}

/* The kernel starts a thread that polls the ring, and never runs the program's code. */
static void edge_uring(void) {
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 60000};
    long fd = syscall(SYS_io_uring_setup, 8, &parameters);

    if (fd < 0)
        exit(77);
    while (seconds_of(CLOCK_PROCESS_CPUTIME_ID) < seconds) {
        syscall(SYS_io_uring_enter, fd, 0, 0, IORING_ENTER_SQ_WAKEUP, NULL, 0);
        usleep(20000);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } EDGES[] = {{"noreturn", edge_noreturn},  {"plt", edge_plt},     {"trap", edge_trap},  {"signals", edge_signals},
                 {"thread", edge_thread_exec}, {"vfork", edge_vfork}, {"uring", edge_uring}};

    seconds = number_argument(argc, argv, 2);
    arguments = argv;
    for (size_t i = 0; i < sizeof EDGES / sizeof *EDGES; i++)
        if (strcmp(argv[1], EDGES[i].name) == 0)
            EDGES[i].run();
    return 0;
}
