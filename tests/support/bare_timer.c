/*
 * bare_timer HZ: has every CPU interrupted by a timer that records nothing, until its input ends.
 * bare_timer HZ SECONDS: spins under such a timer of its own, and prints the median nanoseconds that a tick holds it
 * up.
 */
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "clock.h"
#include "perf_event.h"
#include "sorted.h"

enum {
    LEAST_GAP_NS = 500
};

static int open_timer(uint64_t period_ns, pid_t pid, int cpu) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .sample_period = period_ns};
    int fd = perf_event_open(&attributes, pid, cpu, 0);

    if (fd < 0)
        g_error("cannot open a timer: %s", g_strerror(-fd));
    return fd;
}

static int compare_gaps(const void *a, const void *b) {
    return SORTED_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The timer's gaps are told from the others by the head of its buffer, to which each tick adds an empty record. */
static uint64_t median_gap_ns(int fd, uint64_t duration_ns) {
    const volatile struct perf_event_mmap_page *page =
        mmap(NULL, 17 * (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    uint64_t head = page->data_head;

    for (uint64_t last_ns = clock_now_ns(), end_ns = last_ns + duration_ns; last_ns < end_ns;) {
        uint64_t gap_ns = clock_now_ns() - last_ns;

        last_ns += gap_ns;
        if (gap_ns < LEAST_GAP_NS || page->data_head == head)
            continue;
        head = page->data_head;
        g_array_append_val(gaps, gap_ns);
        last_ns = clock_now_ns();
    }
    g_array_sort(gaps, compare_gaps);
    return g_array_index(gaps, uint64_t, gaps->len / 2);
}

int main(int argc, char **argv) {
    uint64_t period_ns = NS_PER_SECOND / strtoul(argv[1], NULL, 10);

    if (argc > 2) {
        uint64_t duration_ns = strtoul(argv[2], NULL, 10) * NS_PER_SECOND;

        return printf("%" G_GUINT64_FORMAT "\n", median_gap_ns(open_timer(period_ns, 0, -1), duration_ns)) < 0;
    }
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
        open_timer(period_ns, -1, cpu);
    return getchar() != EOF;
}
