/*
 * split SECONDS [PERIOD]: divides its time between three functions, and prints the CPU time of each. With a period, it
 * does the same at the same phase of every period of the clock.
 */
#include "workload.h"

static inline __attribute__((always_inline)) void run_until(double end) {
    while (seconds_of(CLOCK_MONOTONIC) < end)
        spin(2000);
}

DISTINCT static void first(double end) {
    run_until(end);
}

DISTINCT static void second(double end) {
    run_until(end);
}

DISTINCT static void third(double end) {
    run_until(end);
}

int main(int argc, char **argv) {
    void (*const parts[])(double) = {first, second, third};
    const double shares[] = {0.3, 0.55, 0.15};
    double spent[3] = {0};
    double now = seconds_of(CLOCK_MONOTONIC);

    for (double end = now + number_argument(argc, argv, 1); now < end;) {
        double period = argc > 2 ? number_argument(argc, argv, 2) : 0.002 + 0.006 * drand48();

        for (int i = 0; i < 3; i++) {
            spent[i] -= seconds_of(CLOCK_THREAD_CPUTIME_ID);
            parts[i](now += period * shares[i]);
            spent[i] += seconds_of(CLOCK_THREAD_CPUTIME_ID);
        }
    }
    printf("{\"first\": %f, \"second\": %f, \"third\": %f}\n", spent[0], spent[1], spent[2]);
    return 0;
}
