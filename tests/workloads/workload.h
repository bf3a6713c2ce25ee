/* What the workloads share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function with a frame and a name of its own. */
#define DISTINCT __attribute__((noinline, noclone, no_icf, used))

/* After a call, so that it is no tail call. */
#define KEEP_FRAME() __asm__ volatile("")

static inline double seconds_of(clockid_t clock) {
    struct timespec time;

    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(long n_turns) {
    for (long i = 0; i < n_turns; i++)
        __asm__ volatile("");
}

/* Uses this much CPU time, nearly all of it in the calling function. */
static inline __attribute__((always_inline)) void burn(double seconds) {
    for (double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + seconds; seconds_of(CLOCK_THREAD_CPUTIME_ID) < end;)
        spin(200000);
}

static inline double number_argument(int argc, char **argv, int index) {
    if (index >= argc)
        abort();
    return strtod(argv[index], NULL);
}
