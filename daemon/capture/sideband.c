#include "sideband.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "clock.h"
#include "cursor.h"
#include "perf_event.h"
#include "sorted.h"

enum {
    BUFFER_BYTES = 128 * 1024,
    MAX_RECORD_BYTES = 8192, /* a path and a few numbers */
};

typedef struct {
    struct perf_event_mmap_page *page;
    unsigned n_fds;
    int fds[MAX_CGROUPS]; /* all write to the first one's buffer */
} Buffer;

struct Sideband {
    const Scope *scope;
    Gate *gate;
    int epoll_fd;
    Counters *counters;
    bool by_cgroup; /* the kernel leaves out what is outside the scope */
    int n_cpus;
    Buffer *buffers;
    GQueue events;
};

Sideband *sideband_new(const Scope *scope, Gate *gate, int epoll_fd, Counters *counters) {
    Sideband *sideband = g_new(Sideband, 1);

    *sideband = (Sideband){
        .scope = scope,
        .gate = gate,
        .epoll_fd = epoll_fd,
        .counters = counters,
        .by_cgroup = scope->n_cgroups && !scope->pids->len,
        .n_cpus = libbpf_num_possible_cpus(),
    };
    sideband->buffers = g_new0(Buffer, sideband->n_cpus);
    return sideband;
}

static void close_buffer(Buffer *buffer) {
    if (buffer->page)
        munmap(buffer->page, getpagesize() + BUFFER_BYTES);
    for (unsigned i = 0; i < buffer->n_fds; i++)
        close(buffer->fds[i]);
    *buffer = (Buffer){0};
}

void sideband_free(Sideband *sideband) {
    if (!sideband)
        return;
    for (int cpu = 0; cpu < sideband->n_cpus; cpu++)
        close_buffer(&sideband->buffers[cpu]);
    g_queue_clear_full(&sideband->events, g_free);
    g_free(sideband->buffers);
    g_free(sideband);
}

static int add_source(Sideband *sideband, int cpu, int cgroup_fd) {
    Buffer *buffer = &sideband->buffers[cpu];
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_BOOTTIME,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .watermark = 1,
        .wakeup_watermark = 1,
    };

    int fd = perf_event_open(&attributes, cgroup_fd, cpu, cgroup_fd < 0 ? 0 : PERF_FLAG_PID_CGROUP);
    if (fd < 0)
        return fd;
    buffer->fds[buffer->n_fds++] = fd;
    if (buffer->page)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->fds[0]) < 0 ? -errno : 0;

    void *page = mmap(NULL, getpagesize() + BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return -errno;
    buffer->page = page;
    return epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) < 0 ? -errno : 0;
}

static void push_lost(Sideband *sideband, uint64_t time_ns) {
    g_queue_push_tail(&sideband->events, event_new((Event){.type = EVENT_LOST, .time_ns = time_ns}, ""));
}

int sideband_open_cpu(Sideband *sideband, int cpu) {
    int r = 0;

    sideband_collect(sideband);
    push_lost(sideband, clock_now_ns());
    close_buffer(&sideband->buffers[cpu]);
    for (unsigned i = 0; sideband->by_cgroup && r >= 0 && i < sideband->scope->n_cgroups; i++)
        r = add_source(sideband, cpu, sideband->scope->cgroup_fds[i]);
    if (sideband->by_cgroup && (r >= 0 || r == -ENODEV))
        return r;

    /* perf knows nothing of v2 cgroups while its controller is mounted as v1. */
    sideband->by_cgroup = false;
    close_buffer(&sideband->buffers[cpu]);
    return add_source(sideband, cpu, -1);
}

static bool is_wanted(const Sideband *sideband, pid_t pid) {
    bool is_in_scope = sideband->by_cgroup || (!sideband->scope->n_cgroups && !sideband->scope->pids->len);
    struct record head;

    if (is_in_scope && !gate_has_rules(sideband->gate))
        return true;
    int verdict = gate_inspect(sideband->gate, pid, &head);
    return verdict < 0 ? is_in_scope : verdict == VERDICT_ADMITTED;
}

static void parse_record(Sideband *sideband, const struct perf_event_header *header) {
    Cursor body = cursor_make(header + 1, header->size - sizeof *header);
    Event event = {0};
    const char *path = "";

    cursor_seek(&body, body.size - sizeof event.time_ns);
    event.time_ns = cursor_u64(&body);
    cursor_seek(&body, 0);
    if (header->type == PERF_RECORD_LOST) {
        cursor_u64(&body);
        counters_add(sideband->counters, COUNTER_EVENTS_LOST, cursor_u64(&body));
        push_lost(sideband, event.time_ns);
        return;
    }

    event.pid = (pid_t)cursor_u32(&body);
    pid_t second = (pid_t)cursor_u32(&body);
    if (header->type == PERF_RECORD_FORK && second != event.pid) {
        event.type = EVENT_FORK;
        event.parent = second;
    } else if (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC)) {
        event.type = EVENT_EXEC;
    } else if (header->type == PERF_RECORD_MMAP2) {
        event.type = EVENT_MAP;
        event.start = cursor_u64(&body);
        event.end = event.start + cursor_u64(&body);
        event.offset = cursor_u64(&body);
        uint32_t major = cursor_u32(&body);
        event.device = makedev(major, cursor_u32(&body));
        event.inode = cursor_u64(&body);
        cursor_take(&body, 16); /* the inode's generation, the protection and the flags */
        path = cursor_string(&body);
    } else {
        return;
    }

    /* A process outside the PID namespace has the number 0. Mappings of processes never announced are ignored. */
    if (body.failed || event.pid <= 0)
        return;
    if (event.type != EVENT_MAP && !is_wanted(sideband, event.pid))
        event.type = EVENT_GONE;
    g_queue_push_tail(&sideband->events, event_new(event, path));
}

static void read_buffer(Sideband *sideband, struct perf_event_mmap_page *page) {
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = page->data_tail;
    uint64_t joined[MAX_RECORD_BYTES / sizeof(uint64_t)];

    while (tail < head) {
        size_t start = tail % BUFFER_BYTES;
        const struct perf_event_header *header = (const void *)(data + start);
        size_t first_bytes = MIN(header->size, BUFFER_BYTES - start);

        if (header->size <= sizeof joined) {
            memcpy(joined, header, first_bytes);
            memcpy((uint8_t *)joined + first_bytes, data, header->size - first_bytes);
            parse_record(sideband, (const void *)joined);
        }
        tail += header->size;
    }
    __atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
}

static int compare_times(const void *a, const void *b, void *unused) {
    return SORTED_COMPARE(((const Event *)a)->time_ns, ((const Event *)b)->time_ns);
}

void sideband_collect(Sideband *sideband) {
    guint n_before = sideband->events.length;

    for (int cpu = 0; cpu < sideband->n_cpus; cpu++)
        if (sideband->buffers[cpu].page)
            read_buffer(sideband, sideband->buffers[cpu].page);
    if (sideband->events.length > n_before)
        g_queue_sort(&sideband->events, compare_times, NULL);
}

Event *sideband_next(Sideband *sideband, uint64_t time_ns) {
    const Event *event = g_queue_peek_head(&sideband->events);

    return event && event->time_ns <= time_ns ? g_queue_pop_head(&sideband->events) : NULL;
}
