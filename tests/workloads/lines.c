/* lines SECONDS EXTRA: takes its time in three equal parts, of which the first gets EXTRA percent more. */
#include <stdint.h>

#include "workload.h"

static inline __attribute__((always_inline)) uint64_t scramble(uint64_t number, uint64_t i) {
    return ((number ^ i) * 0x9e3779b97f4a7c15 + (number >> 29) * (number >> 7)) * (number | 1) * (number | 3); /* hot */
}

static volatile uint64_t sink;

#define PART(name) \
    DISTINCT static void name(uint64_t n_turns) { \
        sink = work(n_turns); \
    }

static inline __attribute__((always_inline)) uint64_t work(uint64_t n_turns) {
    uint64_t number = sink;

    for (uint64_t i = 0; i < n_turns; i++)
        number = scramble(number, i); /* calls it */
    return number;
}

PART(first)
PART(second)
PART(third)

int main(int argc, char **argv) {
    double extra = number_argument(argc, argv, 2) / 100;

    for (double end = number_argument(argc, argv, 1); seconds_of(CLOCK_PROCESS_CPUTIME_ID) < end;) {
        first((uint64_t)(100000 * (1 + extra)));
        second(100000);
        third(100000);
    }
}
