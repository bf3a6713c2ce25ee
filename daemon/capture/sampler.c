#include "sampler.h"

#include <sys/ioctl.h>

#include "clock.h"
#include "perf_event.h"

enum {
    TICKS_BETWEEN_DRAWS = 24
};

typedef struct {
    struct bpf_link *link; /* owns the descriptor */
    int fd;
    uint64_t count;
} Timer;

struct Sampler {
    struct bpf_program *program;
    unsigned index;
    uint64_t period_ns;
    uint64_t drawn_ns;
    int n_cpus;
    Timer *timers;
};

Sampler *sampler_new(struct profd_bpf *programs, unsigned index, unsigned frequency_hz, pid_t pid, uint32_t command) {
    Sampler *sampler = g_new(Sampler, 1);

    *sampler = (Sampler){
        .program = programs->progs.on_tick,
        .index = index,
        .period_ns = NS_PER_SECOND / frequency_hz,
        .drawn_ns = clock_now_ns(),
        .n_cpus = libbpf_num_possible_cpus(),
    };
    sampler->timers = g_new0(Timer, sampler->n_cpus);
    programs->bss->samplers[index] = (struct sampler_settings){sampler->period_ns, sampler->drawn_ns, pid, command};
    return sampler;
}

void sampler_free(Sampler *sampler) {
    if (!sampler)
        return;
    for (int cpu = 0; cpu < sampler->n_cpus; cpu++)
        bpf_link__destroy(sampler->timers[cpu].link);
    g_free(sampler->timers);
    g_free(sampler);
}

/* The frequency is what is uniform, so that its mean is the one asked for. */
static uint64_t draw_period_ns(const Sampler *sampler) {
    return (uint64_t)((double)sampler->period_ns / g_random_double_range(0.75, 1.25));
}

int sampler_open_cpu(Sampler *sampler, int cpu) {
    Timer *timer = &sampler->timers[cpu];
    /* Running from the start: beside a cgroup's events, Linux 7.3 can leave one that is enabled later unscheduled. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = draw_period_ns(sampler),
    };
    LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = sampler->index);

    g_clear_pointer(&timer->link, bpf_link__destroy);
    int fd = perf_event_open(&attributes, -1, cpu, 0);
    if (fd < 0)
        return fd;
    struct bpf_link *link = bpf_program__attach_perf_event_opts(sampler->program, fd, &options);
    if (!link) {
        int r = -errno;
        close(fd);
        return r;
    }
    *timer = (Timer){.link = link, .fd = fd};
    return 0;
}

bool sampler_is_alive(Sampler *sampler, int cpu) {
    Timer *timer = &sampler->timers[cpu];
    uint64_t before = timer->count;

    return timer->link && read(timer->fd, &timer->count, sizeof timer->count) > 0 && timer->count != before;
}

void sampler_vary(Sampler *sampler, uint64_t now_ns) {
    uint64_t elapsed_ns = now_ns - sampler->drawn_ns;

    if (elapsed_ns < TICKS_BETWEEN_DRAWS * sampler->period_ns)
        return;
    sampler->drawn_ns = now_ns;
    for (int cpu = 0; cpu < sampler->n_cpus; cpu++) {
        uint64_t period_ns = draw_period_ns(sampler);

        /* A new period restarts the timer, which skips half a tick on average. */
        period_ns -= period_ns * sampler->period_ns / (2 * elapsed_ns);
        if (sampler->timers[cpu].link)
            ioctl(sampler->timers[cpu].fd, PERF_EVENT_IOC_PERIOD, &period_ns);
    }
}
