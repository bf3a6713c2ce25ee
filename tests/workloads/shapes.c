/* shapes SHAPE SECONDS [ARGUMENT]: spends its time in `leaf`, or where the shape says, on a stack that is hard to walk.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

#include "workload.h"

static double seconds;
static const char *argument;

DISTINCT static void leaf(void) {
    burn(seconds);
}

DISTINCT static void recurse(long depth) { // NOLINT(misc-no-recursion)
    if (depth > 1)
        recurse(depth - 1);
    else
        leaf();
    KEEP_FRAME();
}

DISTINCT static void shape_deep(void) {
    recurse(strtol(argument, NULL, 10));
    KEEP_FRAME();
}

DISTINCT static void handler(int number) {
    leaf();
    KEEP_FRAME();
}

DISTINCT static void shape_signal(void) {
    static char alternate[1 << 16];

    if (argument)
        sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    KEEP_FRAME();
}

DISTINCT static void body(void) {
    leaf();
    KEEP_FRAME();
}

#ifdef __GLIBC__
DISTINCT static void shape_coroutine(void) {
    static ucontext_t caller, coroutine;

    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, body, 0);
    swapcontext(&caller, &coroutine);
}
#endif

DISTINCT static void *run_thread(void *name) {
    prctl(PR_SET_NAME, name);
    leaf();
    return NULL;
}

DISTINCT static void shape_threads(void) {
    pthread_t threads[2];

    pthread_create(&threads[0], NULL, run_thread, "one");
    pthread_create(&threads[1], NULL, run_thread, (void *)(argument ? argument : "two"));
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

DISTINCT static void shape_orphan(void) {
    pthread_t thread;

    pthread_create(&thread, NULL, run_thread, "orphan");
    pthread_exit(NULL);
}

DISTINCT static void shape_realigned(void) {
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char *sized = alloca(strlen(argument));

    aligned[0] = sized[0] = 1;
    leaf();
    sized[0] = aligned[0];
}

DISTINCT static void shape_large(void) {
    volatile char *sized = alloca(1 << 20);

    sized[0] = 1;
    leaf();
    sized[0] = 2;
}

DISTINCT static void shape_vdso(void) {
    for (double end = seconds_of(CLOCK_MONOTONIC) + seconds; seconds_of(CLOCK_MONOTONIC) < end;)
        time(NULL);
}

DISTINCT static void shape_kernel(void) {
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);

    while (seconds_of(CLOCK_THREAD_CPUTIME_ID) < seconds && read(fd, buffer, sizeof buffer) > 0)
        continue;
}

/* Runs the `main` of each library in a list, one after the other, and so mostly at the same address. */
DISTINCT static void shape_libraries(void) {
    char time_each[32];

    snprintf(time_each, sizeof time_each, "%f", seconds);
    for (char *rest = (char *)argument, *path; (path = strsep(&rest, ":"));) {
        void *library = dlopen(path, RTLD_NOW);

        ((int (*)(int, char **))dlsym(library, "main"))(2, (char *[]){path, time_each});
        dlclose(library);
    }
}

DISTINCT static void shape_exec(void) {
    leaf();
    execl(argument, argument, "0.3", NULL);
}

DISTINCT static void shape_fork(void) {
    if (fork() == 0)
        body();
    KEEP_FRAME();
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } SHAPES[] = {
        {"deep", shape_deep},           {"signal", shape_signal},       {"threads", shape_threads},
        {"realigned", shape_realigned}, {"large", shape_large},         {"vdso", shape_vdso},
        {"kernel", shape_kernel},       {"libraries", shape_libraries}, {"exec", shape_exec},
        {"fork", shape_fork},           {"orphan", shape_orphan},
#ifdef __GLIBC__
        {"coroutine", shape_coroutine},
#endif
    };

    seconds = number_argument(argc, argv, 2);
    argument = argv[3];
    for (size_t i = 0; i < sizeof SHAPES / sizeof *SHAPES; i++) {
        if (strcmp(argv[1], SHAPES[i].name) == 0) {
            SHAPES[i].run();
            return 0;
        }
    }
    return 2;
}
