/* Time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

static inline uint64_t clock_to_ns(struct timespec time) {
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline struct timespec clock_from_ns(uint64_t time_ns) {
    return (struct timespec){(time_t)(time_ns / NS_PER_SECOND), (long)(time_ns % NS_PER_SECOND)};
}

static inline uint64_t clock_read_ns(clockid_t clock) {
    struct timespec time;

    clock_gettime(clock, &time);
    return clock_to_ns(time);
}

/* The clock that samples carry: the time since the machine started. */
static inline uint64_t clock_now_ns(void) {
    return clock_read_ns(CLOCK_BOOTTIME);
}

/* What to add to it to get the time since 1970. */
static inline int64_t clock_wall_offset_ns(void) {
    return (int64_t)(clock_read_ns(CLOCK_REALTIME) - clock_now_ns());
}

/* The same in whole milliseconds, which stays the same until somebody sets the clock. A reading is never too large. */
static inline int64_t clock_steady_offset_ns(void) {
    int64_t first_ns = clock_wall_offset_ns(), second_ns = clock_wall_offset_ns();

    return ((first_ns > second_ns ? first_ns : second_ns) / (int64_t)NS_PER_MS + 1) * (int64_t)NS_PER_MS;
}
