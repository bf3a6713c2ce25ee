#include "capture.h"

#include <bpf/bpf.h>
#include <sys/epoll.h>

#include "clock.h"
#include "descriptor.h"
#include "log.h"
#include "ring.h"
#include "sideband.h"

#define HOTPLUG_INTERVAL_NS (1900 * NS_PER_MS)

enum {
    N_RINGS = 2,
    MAX_WAKEUPS = 64,
};

struct Capture {
    const Scope *scope;
    CaptureSink sink;
    Counters *counters;
    struct profd_bpf *programs;
    Ring rings[N_RINGS];
    int epoll_fd;
    Gate *gate;
    Lookout *lookout;
    Sideband *sideband;
    Sampler *samplers[MAX_SAMPLERS];
    uint64_t collected_ns; /* the side-band is collected up to here */
    uint64_t cpus_checked_ns;
    int cpus_error; /* of that check */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)

static int lineages_fd(const Capture *capture) {
    return bpf_map__fd(capture->programs->maps.lineages);
}

static void deliver_events(Capture *capture, uint64_t time_ns) {
    if (time_ns > capture->collected_ns) {
        capture->collected_ns = clock_now_ns();
        sideband_collect(capture->sideband);
    }
    for (Event *event; (event = sideband_next(capture->sideband, time_ns)); g_free(event))
        capture->sink.on_event(capture->sink.context, event);
}

/* Hands over the oldest record of any ring, and returns its time, or 0 if there is none. */
static uint64_t deliver_record(Capture *capture) {
    const struct record *oldest = NULL;
    size_t oldest_bytes = 0;
    Ring *source = NULL;

    for (Ring *ring = capture->rings; ring < capture->rings + N_RINGS; ring++) {
        size_t size_bytes;
        const struct record *record = ring_peek(ring, &size_bytes);

        if (record && (!oldest || record->time_ns < oldest->time_ns)) {
            oldest = record;
            oldest_bytes = size_bytes;
            source = ring;
        }
    }
    if (!oldest)
        return 0;
    uint64_t time_ns = oldest->time_ns;
    deliver_events(capture, time_ns);
    capture->sink.on_record(capture->sink.context, oldest, oldest_bytes);
    ring_take(source, oldest_bytes);
    return time_ns;
}

void capture_drain(Capture *capture) {
    const __u64 *counted = capture->programs->bss->counters;

    uint64_t start_ns = clock_now_ns();

    /* Takes the rings' wake-ups, which are reported once each. */
    epoll_wait(capture->epoll_fd, (struct epoll_event[MAX_WAKEUPS]){0}, MAX_WAKEUPS, 0);
    /* A ring that fills as fast as it is read would never let the drain end. */
    for (uint64_t time_ns; (time_ns = deliver_record(capture)) && time_ns < start_ns + 10 * NS_PER_MS;)
        continue;
    deliver_events(capture, start_ns);
    capture->counters->values[COUNTER_NOTICES_LOST] = counted[KERNEL_NOTICES_LOST];
    capture->counters->values[COUNTER_BLOCKS_LOST] = counted[KERNEL_BLOCKS_LOST];
    capture->counters->values[COUNTER_SAMPLES_TAKEN] = counted[KERNEL_SAMPLES_TAKEN];
    capture->counters->values[COUNTER_SAMPLES_LOST_RING] = counted[KERNEL_SAMPLES_LOST];
}

void capture_release(Capture *capture) {
    for (int i = 0; i < N_RINGS; i++)
        ring_release(&capture->rings[i]);
}

bool capture_is_crowded(const Capture *capture) {
    return ring_is_crowded(&capture->rings[0]) || ring_is_crowded(&capture->rings[1]);
}

/* Of int. The kernel lists them as in "0-3,8". */
static GArray *online_cpus(void) {
    g_autofree char *list = descriptor_load_text(AT_FDCWD, "/sys/devices/system/cpu/online");
    GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));

    for (char *next = list; next && g_ascii_isdigit(*next); next += *next == ',') {
        int cpu = (int)strtol(next, &next, 10);
        int last = *next == '-' ? (int)strtol(next + 1, &next, 10) : cpu;

        for (; cpu <= last && cpu < libbpf_num_possible_cpus(); cpu++)
            g_array_append_val(cpus, cpu);
    }
    return cpus;
}

static int open_new_cpus(Capture *capture) {
    g_autoptr(GArray) cpus = online_cpus();
    int result = cpus->len ? 0 : -ENODEV;

    for (guint i = 0; i < cpus->len; i++) {
        int cpu = g_array_index(cpus, int, i);

        if (sampler_is_alive(capture->samplers[0], cpu))
            continue;
        int r = sideband_open_cpu(capture->sideband, cpu);
        for (int index = MAX_SAMPLERS - 1; r >= 0 && index >= 0; index--)
            if (capture->samplers[index])
                r = sampler_open_cpu(capture->samplers[index], cpu);
        if (r < 0 && r != -ENODEV)
            result = r;
    }
    return result;
}

void capture_tend(Capture *capture) {
    uint64_t now_ns = clock_now_ns();

    for (int index = 0; index < MAX_SAMPLERS; index++)
        if (capture->samplers[index])
            sampler_vary(capture->samplers[index], now_ns);
    if (now_ns - capture->cpus_checked_ns < HOTPLUG_INTERVAL_NS)
        return;
    capture->cpus_checked_ns = now_ns;
    int r = sampler_check_ticks(capture->samplers[0]) ? 0 : open_new_cpus(capture);
    if (r < 0 && r != capture->cpus_error)
        log_warning("cannot sample a CPU that came online: %s", g_strerror(-r));
    capture->cpus_error = r;
}

int capture_new(const Scope *scope, uint32_t stack_limit_bytes, CaptureSink sink, Counters *counters, Capture **ret) {
    g_autoptr(Capture) capture = g_new(Capture, 1);

    *capture = (Capture){.scope = scope, .sink = sink, .counters = counters, .epoll_fd = epoll_create1(EPOLL_CLOEXEC)};
    int r = programs_load(scope, stack_limit_bytes, &capture->programs);
    if (r < 0)
        return r;
    r = scope_mark(scope, lineages_fd(capture));
    if (r < 0)
        return r;

    r = ring_open(&capture->rings[0], capture->programs->maps.samples, capture->epoll_fd);
    if (r >= 0)
        r = ring_open(&capture->rings[1], capture->programs->maps.probe_samples, capture->epoll_fd);
    if (r >= 0)
        r = lookout_new(capture->programs, &capture->lookout);
    if (r < 0)
        return log_error(r, "cannot map the rings of samples: %s", g_strerror(-r));

    capture->gate = gate_new(capture->programs);
    capture->sideband = sideband_new(scope, capture->gate, capture->epoll_fd, counters);
    *ret = g_steal_pointer(&capture);
    return 0;
}

int capture_configure(Capture *capture, SamplerOrder usual, uint32_t stack_limit_bytes) {
    capture->programs->bss->stack_limit_bytes = stack_limit_bytes;
    sampler_free(capture->samplers[0]);
    capture->samplers[0] = sampler_new(capture->programs, 0, usual);
    int r = open_new_cpus(capture);
    return r >= 0 ? 0
                  : log_error(r, "cannot open perf events: %s (profd needs CONFIG_PERF_EVENTS, and leave to use them)",
                              g_strerror(-r));
}

void capture_free(Capture *capture) {
    if (!capture)
        return;
    for (int index = 0; index < MAX_SAMPLERS; index++)
        sampler_free(capture->samplers[index]);
    sideband_free(capture->sideband);
    g_free(capture->gate);
    lookout_free(capture->lookout);
    for (int i = 0; i < N_RINGS; i++)
        ring_close(&capture->rings[i]);
    profd_bpf__destroy(capture->programs);
    descriptor_close(&capture->epoll_fd);
    g_free(capture);
}

struct profd_bpf *capture_programs(const Capture *capture) {
    return capture->programs;
}

int capture_fd(const Capture *capture) {
    return capture->epoll_fd;
}

int capture_add_sampler(Capture *capture, SamplerOrder order) {
    g_autoptr(GArray) cpus = online_cpus();
    int index = 1;

    while (index < MAX_SAMPLERS && capture->samplers[index])
        index++;
    if (index == MAX_SAMPLERS)
        return -EBUSY;
    capture->samplers[index] = sampler_new(capture->programs, index, order);
    for (guint i = 0; i < cpus->len; i++) {
        int r = sampler_open_cpu(capture->samplers[index], g_array_index(cpus, int, i));

        if (r < 0 && r != -ENODEV) {
            capture_remove_sampler(capture, index);
            return r;
        }
    }
    return index;
}

void capture_remove_sampler(Capture *capture, int index) {
    g_clear_pointer(&capture->samplers[index], sampler_free);
}

int capture_mark_command(Capture *capture, pid_t pid, uint32_t command) {
    return scope_mark_command(lineages_fd(capture), pid, command);
}

struct lineage capture_lineage(const Capture *capture, pid_t pid) {
    return scope_lineage(lineages_fd(capture), pid);
}

Gate *capture_gate(const Capture *capture) {
    return capture->gate;
}

Lookout *capture_lookout(const Capture *capture) {
    return capture->lookout;
}

uint64_t capture_bpf_time_ns(const Capture *capture) {
    return capture->programs->bss->counters[KERNEL_CAPTURE_NS];
}

size_t capture_ring_bytes(const Capture *capture) {
    return capture->rings[0].size_bytes + capture->rings[1].size_bytes +
           bpf_map__max_entries(capture->programs->maps.interruptions);
}
