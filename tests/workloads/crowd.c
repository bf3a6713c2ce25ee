/*
 * crowd processes|threads COUNT: starts so many, each of which works for 50 µs a second, and prints a line.
 * crowd execs COUNT: the same, with so many short programs a second.
 */
#include <pthread.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static void wait_until(double second) {
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                    &(struct timespec){(time_t)second, (long)((second - (double)(time_t)second) * 1e9)}, NULL);
}

static void *dabble(void *index) {
    double next = seconds_of(CLOCK_MONOTONIC) + (double)((long)index * 7919 % 10000) / 10000;

    for (;; next += 1) {
        wait_until(next);
        for (double end = seconds_of(CLOCK_MONOTONIC) + 50e-6; seconds_of(CLOCK_MONOTONIC) < end;)
            continue;
    }
}

static void run_programs(long rate) {
    pid_t pid;

    for (double next = seconds_of(CLOCK_MONOTONIC);; next += 1 / (double)rate) {
        wait_until(next);
        posix_spawn(&pid, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
}

int main(int argc, char **argv) {
    long count = (long)number_argument(argc, argv, 2);
    pthread_attr_t small;
    pthread_t thread;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (char *index = NULL; strcmp(argv[1], "execs") != 0 && (long)index < count; index++) {
        pid_t result =
            strcmp(argv[1], "threads") == 0 ? (pthread_create(&thread, &small, dabble, index) ? -1 : 1) : fork();

        if (result < 0)
            return 1;
        if (!result)
            dabble(index);
    }
    puts("ready");
    fflush(stdout);
    if (strcmp(argv[1], "execs") == 0)
        run_programs(count);
    return pause();
}
