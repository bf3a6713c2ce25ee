#include "uprobes.h"

#include <stdio.h>
#include <sys/mman.h>

#include "clock.h"
#include "descriptor.h"
#include "entry_point.h"
#include "lock.h"

enum {
    MAX_PROLOGUE_BYTES = 64,
    MAX_REMOVERS = 1,
    TIMED_ROUNDS = 5,
    CALLS_A_ROUND = 40,
    WORK_NS = 30, /* what the program does on a real hit, beyond what it does on a timed one */
};

typedef enum {
    COST_EMULATED,
    COST_STEPPED,
    COST_RETURN,
    N_COSTS,
} Cost;

struct Uprobes {
    struct profd_bpf *programs;
    GThreadPool *remover;
    GMutex lock;
    GCond removed;
    unsigned n_coming_off;
    GHashTable *owners; /* by PID */
    GMutex timing_lock;
    uint64_t costs_ns[N_COSTS];
    GPtrArray *timing_links; /* they stay, since taking them off would hold up the first real probes */
};

static void remove_link(void *link, void *data) {
    Uprobes *uprobes = data;

    bpf_link__destroy(link);
    LOCK_SCOPE(&uprobes->lock);
    uprobes->n_coming_off--;
    g_cond_broadcast(&uprobes->removed);
}

Uprobes *uprobes_new(struct profd_bpf *programs) {
    Uprobes *uprobes = g_new0(Uprobes, 1);

    uprobes->programs = programs;
    uprobes->remover = g_thread_pool_new(remove_link, uprobes, MAX_REMOVERS, FALSE, NULL);
    uprobes->owners = g_hash_table_new(NULL, NULL);
    uprobes->timing_links = g_ptr_array_new();
    return uprobes;
}

void uprobes_free(Uprobes *uprobes) {
    if (!uprobes)
        return;
    uprobes_detach(uprobes, uprobes->timing_links);
    g_thread_pool_free(uprobes->remover, FALSE, TRUE);
    g_ptr_array_unref(uprobes->timing_links);
    g_hash_table_unref(uprobes->owners);
    g_free(uprobes);
}

struct profd_bpf *uprobes_programs(const Uprobes *uprobes) {
    return uprobes->programs;
}

bool uprobes_claim(Uprobes *uprobes, pid_t pid, void *owner) {
    LOCK_SCOPE(&uprobes->lock);

    if (!g_hash_table_contains(uprobes->owners, GINT_TO_POINTER(pid)))
        g_hash_table_insert(uprobes->owners, GINT_TO_POINTER(pid), owner);
    return g_hash_table_lookup(uprobes->owners, GINT_TO_POINTER(pid)) == owner;
}

static gboolean is_owned_by(void *pid, void *owner, void *wanted) {
    return owner == wanted;
}

void uprobes_release(Uprobes *uprobes, void *owner) {
    LOCK_SCOPE(&uprobes->lock);

    g_hash_table_foreach_remove(uprobes->owners, is_owned_by, owner);
}

static int attach(const Uprobes *uprobes, int fd, uint64_t offset, pid_t tid, union probe_cookie cookie,
                  GPtrArray *links) {
    LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie.bits, .retprobe = cookie.role == ROLE_RETURN);
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct bpf_link *link =
        bpf_program__attach_uprobe_opts(uprobes->programs->progs.on_probe, tid, path, offset, &options);
    if (!link)
        return -errno;
    g_ptr_array_add(links, link);
    return 0;
}

static uint64_t time_calls(const uint8_t *function) {
    uint64_t best_ns = UINT16_MAX - WORK_NS;

    for (int round = 0; round < TIMED_ROUNDS; round++) {
        uint64_t start_ns = clock_now_ns();

        for (int i = 0; i < CALLS_A_ROUND; i++)
            ((void (*)(void))function)();
        best_ns = MIN(best_ns, (clock_now_ns() - start_ns) / CALLS_A_ROUND);
    }
    return best_ns;
}

/* A hit costs several times more on one machine than on another, so budgets rest on a measurement. */
static int measure_costs(Uprobes *uprobes) {
    scoped_fd fd = memfd_create("idle", MFD_CLOEXEC);
    union probe_cookie entry = {.role = ROLE_NONE, .owner = MAX_SAMPLERS};
    union probe_cookie exit = {.role = ROLE_RETURN, .owner = MAX_SAMPLERS};
    LOCK_SCOPE(&uprobes->timing_lock);

    if (uprobes->costs_ns[COST_EMULATED])
        return 0;
    uint8_t *code = write(fd, IDLE_FUNCTIONS, sizeof IDLE_FUNCTIONS) < 0
                        ? MAP_FAILED
                        : mmap(NULL, sizeof IDLE_FUNCTIONS, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (code == MAP_FAILED)
        return -errno;
    int r = 0;
    for (Cost cost = 0; cost < N_COSTS && r >= 0; cost++) {
        size_t offset = cost == COST_STEPPED ? IDLE_FUNCTION_BYTES : 0;

        r = attach(uprobes, fd, offset, getpid(), cost == COST_RETURN ? exit : entry, uprobes->timing_links);
        uprobes->costs_ns[cost] = r < 0 ? 0 : time_calls(code + offset);
    }
    uprobes->costs_ns[COST_RETURN] -= MIN(uprobes->costs_ns[COST_RETURN], uprobes->costs_ns[COST_EMULATED]);
    munmap(code, sizeof IDLE_FUNCTIONS);
    return r;
}

int uprobes_attach(Uprobes *uprobes, ProbeRequest request, GPtrArray *links) {
    uint8_t code[MAX_PROLOGUE_BYTES];
    size_t n_read = image_read_at(request.image, request.file->fd, request.address, code, sizeof code);
    EntryPoint point = entry_point_choose(cursor_make(code, n_read));
    uint64_t offset;

    int r = image_address_to_offset(request.image, request.address + point.distance_bytes, &offset)
                ? measure_costs(uprobes)
                : -ENOEXEC;
    if (r < 0)
        return r;
    Cost cost = request.cookie.role == ROLE_RETURN ? COST_RETURN : point.is_stepped ? COST_STEPPED : COST_EMULATED;
    request.cookie.cost_ns = uprobes->costs_ns[cost] + WORK_NS;
    return attach(uprobes, request.file->fd, offset, request.tid, request.cookie, links);
}

void uprobes_detach(Uprobes *uprobes, GPtrArray *links) {
    LOCK_SCOPE(&uprobes->lock);

    uprobes->n_coming_off += links->len;
    for (guint i = 0; i < links->len; i++)
        g_thread_pool_push(uprobes->remover, links->pdata[i], NULL);
    g_ptr_array_set_size(links, 0);
}

void uprobes_wait(Uprobes *uprobes, uint64_t patience_ns) {
    gint64 deadline_us = g_get_monotonic_time() + (gint64)(patience_ns / NS_PER_US);
    LOCK_SCOPE(&uprobes->lock);

    while (uprobes->n_coming_off && g_cond_wait_until(&uprobes->removed, &uprobes->lock, deadline_us))
        continue;
}
