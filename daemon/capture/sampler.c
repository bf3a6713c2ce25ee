#include "sampler.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "clock.h"
#include "perf_event.h"

enum {
    TICKS_BETWEEN_DRAWS = 24,
    IDLE_TICKS_BETWEEN_DRAWS = 480, /* a draw interrupts every CPU */
};

typedef struct {
    struct bpf_link *link; /* owns the descriptor */
    struct bpf_link *faults_link;
    int fd;
    uint64_t count;
    uint64_t accounted_ns;
    bool has_ticked;
} Timer;

struct Sampler {
    struct profd_bpf *programs;
    SamplerOrder order;
    unsigned index;
    uint64_t period_ns;
    uint64_t drawn_ns;
    uint64_t n_taken; /* by all samplers, at that time */
    int n_cpus;
    Timer *timers;
};

Sampler *sampler_new(struct profd_bpf *programs, unsigned index, SamplerOrder order) {
    Sampler *sampler = g_new(Sampler, 1);

    *sampler = (Sampler){
        .programs = programs,
        .order = order,
        .index = index,
        .period_ns = NS_PER_SECOND / order.frequency_hz,
        .drawn_ns = clock_now_ns(),
        .n_cpus = libbpf_num_possible_cpus(),
    };
    sampler->timers = g_new0(Timer, sampler->n_cpus);
    struct sampler_settings *shared = &programs->bss->samplers[index];
    *shared = (struct sampler_settings){
        sampler->period_ns,     sampler->drawn_ns,      order.pid, order.command, order.uid, order.kind,
        shared->generation + 1, .budget_ns = UINT64_MAX};
    programs->bss->n_requests[order.kind] += index > 0;
    return sampler;
}

void sampler_free(Sampler *sampler) {
    if (!sampler)
        return;
    for (int cpu = 0; cpu < sampler->n_cpus; cpu++) {
        bpf_link__destroy(sampler->timers[cpu].link);
        bpf_link__destroy(sampler->timers[cpu].faults_link);
    }
    sampler->programs->bss->n_requests[sampler->order.kind] -= sampler->index > 0;
    sampler->programs->bss->samplers[sampler->index].kind = KIND_CPU;
    sampler->programs->bss->samplers[sampler->index].generation++;
    g_free(sampler->timers);
    g_free(sampler);
}

/* The frequency is what is uniform, so that its mean is the one asked for. */
static uint64_t draw_period_ns(const Sampler *sampler) {
    return (uint64_t)((double)sampler->period_ns / g_random_double_range(0.75, 1.25));
}

/* Returns the event's descriptor, which the link owns. */
static int open_event(const Sampler *sampler, int cpu, uint64_t trigger, uint64_t period,
                      const struct bpf_program *program, struct bpf_link **link) {
    /* Running from the start: beside a cgroup's events, Linux 7.3 can leave one that is enabled later unscheduled. */
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE, .config = trigger, .sample_period = period};
    LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = sampler->index);

    g_clear_pointer(link, bpf_link__destroy);
    int fd = perf_event_open(&attributes, -1, cpu, 0);
    if (fd < 0)
        return fd;
    *link = bpf_program__attach_perf_event_opts(program, fd, &options);
    if (!*link) {
        int r = -errno;
        close(fd);
        return r;
    }
    return fd;
}

int sampler_open_cpu(Sampler *sampler, int cpu) {
    Timer *timer = &sampler->timers[cpu];
    int r = 0;

    timer->count = 0;
    if (sampler->order.kind == KIND_CPU)
        r = timer->fd = open_event(sampler, cpu, PERF_COUNT_SW_CPU_CLOCK, draw_period_ns(sampler),
                                   sampler->programs->progs.on_tick, &timer->link);
    if (r >= 0 && sampler->order.with_faults)
        r = open_event(sampler, cpu, PERF_COUNT_SW_PAGE_FAULTS, FAULTS_A_TRIGGER, sampler->programs->progs.on_fault,
                       &timer->faults_link);
    return MIN(r, 0);
}

bool sampler_check_ticks(Sampler *sampler) {
    g_autofree struct account *accounts = g_new0(struct account, sampler->n_cpus);
    bool have_all = true;

    bpf_map_lookup_elem(bpf_map__fd(sampler->programs->maps.accounts), &sampler->index, accounts);
    for (int cpu = 0; cpu < sampler->n_cpus; cpu++) {
        Timer *timer = &sampler->timers[cpu];

        timer->has_ticked = timer->link && accounts[cpu].clock_ns != timer->accounted_ns;
        timer->accounted_ns = accounts[cpu].clock_ns;
        have_all &= timer->has_ticked;
    }
    return have_all;
}

bool sampler_is_alive(Sampler *sampler, int cpu) {
    Timer *timer = &sampler->timers[cpu];
    uint64_t before = timer->count;

    return timer->has_ticked ||
           (timer->link && read(timer->fd, &timer->count, sizeof timer->count) > 0 && timer->count != before);
}

void sampler_vary(Sampler *sampler, uint64_t now_ns) {
    uint64_t elapsed_ns = now_ns - sampler->drawn_ns;
    uint64_t n_taken = sampler->programs->bss->counters[KERNEL_SAMPLES_TAKEN];
    bool is_idle = n_taken - sampler->n_taken < TICKS_BETWEEN_DRAWS / 4;

    if (elapsed_ns < (is_idle ? IDLE_TICKS_BETWEEN_DRAWS : TICKS_BETWEEN_DRAWS) * sampler->period_ns)
        return;
    sampler->n_taken = n_taken;
    sampler->drawn_ns = now_ns;
    for (int cpu = 0; cpu < sampler->n_cpus; cpu++) {
        uint64_t period_ns = draw_period_ns(sampler);

        /* A new period restarts the timer, which skips half a tick on average. */
        period_ns -= period_ns * sampler->period_ns / (2 * elapsed_ns);
        if (sampler->timers[cpu].link)
            ioctl(sampler->timers[cpu].fd, PERF_EVENT_IOC_PERIOD, &period_ns);
    }
}
