#include "java_probes.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>

#include "clock.h"
#include "descriptor.h"
#include "jvm.h"
#include "lock.h"
#include "symbol_scan.h"

enum {
    CHECK_MS = 1000,
    STRIKES = 3, /* checks in a row: a JVM starts with small buffers, and refills them often */
    MAX_COST_PERCENT = 1,
    REST_MS = 10 * 60 * 1000,
    FIRST_RETRY_MS = 1,
    LAST_RETRY_MS = 4096,
    PATIENCE_MS = 1500,
};

static const char NO_SYMBOLS[] =
    "no allocation samples: its libjvm.so is stripped (install its debug symbols, which on "
    "Debian are openjdk-%u-dbg, and restart profd)";
static const char NO_HOOKS[] = "no allocation samples: its JVM lacks the functions to probe (use JDK 8u262 or later)";
static const char NO_BUFFERS[] =
    "no allocation samples: every allocation would hit the probe (start it without -XX:-UseTLAB)";
static const char TOO_COSTLY[] =
    "no allocation samples for ten minutes: the probes cost it over 1% (give it larger TLABs)";
static const char NOT_READY[] = "no allocation samples: its JVM cannot be read";

/* They take the same arguments in JDK 8, where their names end in `_event`. */
static const struct {
    const char *pattern;
    enum probe_role role;
} HOOKS[] = {
    {"_ZN11AllocTracer*send_allocation_in_new_tlab*HeapWord*", ROLE_NEW_TLAB},
    {"_ZN11AllocTracer*send_allocation_outside_tlab*HeapWord*", ROLE_OUTSIDE_TLAB},
};

typedef struct {
    JavaProbes *probes;
    pid_t pid;
    uint16_t index;
    int pidfd;
    bool is_settled;
    const char *obstacle;
    Process *process;
    File *library;
    Image image;
    uint64_t hooks[G_N_ELEMENTS(HOOKS)];
    uint16_t allocated_offset;
    GPtrArray *links;
} Watch;

struct JavaProbes {
    Uprobes *uprobes;
    Catalog *catalog;
    Counters *counters;
    int stop_fd;
    GMutex lock;
    GCond changed;
    GHashTable *by_pid;
    unsigned n_watches;
    bool is_taken[MAX_JVMS];
};

JavaProbes *java_probes_new(Uprobes *uprobes, Catalog *catalog, Counters *counters) {
    JavaProbes *probes = g_new(JavaProbes, 1);

    *probes = (JavaProbes){uprobes, catalog, counters, eventfd(0, EFD_CLOEXEC), .by_pid = g_hash_table_new(NULL, NULL)};
    return probes;
}

static bool wait_for_change(JavaProbes *probes, gint64 start_us) {
    return g_cond_wait_until(&probes->changed, &probes->lock, start_us + PATIENCE_MS * G_TIME_SPAN_MILLISECOND);
}

bool java_probes_free(JavaProbes *probes) {
    if (!probes)
        return true;
    eventfd_write(probes->stop_fd, 1);
    g_mutex_lock(&probes->lock);
    for (gint64 start_us = g_get_monotonic_time(); probes->n_watches && wait_for_change(probes, start_us);)
        continue;
    bool is_idle = !probes->n_watches;
    g_mutex_unlock(&probes->lock);
    if (!is_idle)
        return false;
    close(probes->stop_fd);
    g_hash_table_unref(probes->by_pid);
    g_free(probes);
    return true;
}

/* False if the process has ended meanwhile, or the daemon is ending. */
static bool pause_ms(const Watch *watch, int duration_ms) {
    return poll((struct pollfd[]){{watch->pidfd, POLLIN, 0}, {watch->probes->stop_fd, POLLIN, 0}}, 2, duration_ms) <= 0;
}

static void settle(Watch *watch, const char *obstacle) {
    LOCK_SCOPE(&watch->probes->lock);

    watch->is_settled = true;
    watch->obstacle = obstacle;
    g_cond_broadcast(&watch->probes->changed);
}

static void note_hook(void *context, const Definition *definition) {
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS) && g_str_has_prefix(definition->name, "_ZN11AllocT"); i++)
        if (definition->is_function && !strchr(definition->name, '.') &&
            g_pattern_match_simple(HOOKS[i].pattern, definition->name))
            ((Watch *)context)->hooks[i] = definition->address;
}

static const char *find_hooks(Watch *watch) {
    g_autoptr(Jvm) jvm = NULL;
    const char *lacking;

    for (int retry_ms = FIRST_RETRY_MS; !jvm; retry_ms *= 2) {
        watch->process->next_read_ns = 0;
        if (process_identify(watch->process) && process_refresh(watch->process) &&
            jvm_open(watch->process, &jvm, &lacking) >= 0)
            break;
        if (retry_ms > LAST_RETRY_MS || !pause_ms(watch, retry_ms))
            return NOT_READY;
    }
    if (!jvm_flag_is_on(jvm, "UseTLAB"))
        return NO_BUFFERS;
    watch->allocated_offset = jvm->layout.thread_allocated.offset;
    watch->library = file_ref(jvm_find_library(watch->process)->file);
    image_read(watch->library->fd, &watch->image);
    Access access = process_access(watch->process, watch->library);
    if (!symbol_scan_full(&watch->image, &access, watch->library->path, note_hook, watch)) {
        g_autofree char *message = g_strdup_printf(NO_SYMBOLS, MIN(jvm->version, 99));

        return g_intern_string(message);
    }
    return watch->hooks[0] && watch->hooks[1] && watch->allocated_offset ? NULL : NO_HOOKS;
}

static const char *attach_hooks(Watch *watch, pid_t tid) {
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS); i++) {
        union probe_cookie cookie = {.role = HOOKS[i].role, .owner = watch->index, .detail = watch->allocated_offset};
        int r =
            uprobes_attach(watch->probes->uprobes,
                           (ProbeRequest){watch->library, &watch->image, watch->hooks[i], tid, cookie}, watch->links);

        if (r < 0) {
            g_autofree char *message =
                g_strdup_printf("no allocation samples: it cannot be probed (%s)", g_strerror(-r));

            return g_intern_string(message);
        }
    }
    return NULL;
}

/* A request for a higher rate has accepted its cost. */
static bool is_asked_for(const Watch *watch) {
    const struct sampler_settings *samplers = uprobes_programs(watch->probes->uprobes)->bss->samplers;

    for (int i = 1; i < MAX_SAMPLERS; i++)
        if (samplers[i].kind == KIND_ALLOC && (!samplers[i].pid || samplers[i].pid == (uint32_t)watch->pid))
            return true;
    return false;
}

/* Returns when the probes must come off: true if they should be placed again. */
static bool watch_cost(Watch *watch, pid_t tid) {
    const __u64 *counted_ns = &uprobes_programs(watch->probes->uprobes)->bss->jvm_costs_ns[watch->index];
    clockid_t cpu_clock = CLOCK_MONOTONIC;

    clock_getcpuclockid(watch->pid, &cpu_clock);
    for (int n_strikes = 0; n_strikes < STRIKES;) {
        uint64_t cost_ns = *counted_ns;
        uint64_t cpu_ns = clock_read_ns(cpu_clock);

        if (!pause_ms(watch, CHECK_MS))
            return false;
        cost_ns = *counted_ns - cost_ns;
        cpu_ns = clock_read_ns(cpu_clock) - cpu_ns;
        /* Only a JVM that has gone quiet can have lost the thread that its probes are bound to. */
        if (!cost_ns && cpu_ns > CHECK_MS * NS_PER_MS / 10 && identity_find_thread(watch->pid) != tid)
            return true;
        /* A JVM that is mostly idle is slowed by nothing. */
        bool is_costly = 100 * cost_ns > MAX_COST_PERCENT * MAX(cpu_ns, CHECK_MS * NS_PER_MS / 4);
        n_strikes = is_costly && !is_asked_for(watch) ? n_strikes + 1 : 0;
    }
    uprobes_detach(watch->probes->uprobes, watch->links);
    settle(watch, TOO_COSTLY);
    return pause_ms(watch, REST_MS);
}

static void *run_watch(void *data) {
    g_autofree Watch *watch = data;
    JavaProbes *probes = watch->probes;

    watch->process = process_new(watch->pid, probes->catalog, probes->counters);
    watch->links = g_ptr_array_new();
    const char *obstacle = find_hooks(watch);
    g_clear_pointer(&watch->process, process_free);
    for (bool goes_on = !obstacle; goes_on;) {
        pid_t tid = identity_find_thread(watch->pid);

        obstacle = tid > 0 ? attach_hooks(watch, tid) : NOT_READY;
        settle(watch, obstacle);
        goes_on = !obstacle && watch_cost(watch, tid);
        uprobes_detach(probes->uprobes, watch->links);
    }
    g_ptr_array_unref(watch->links);
    file_unref(watch->library);
    settle(watch, obstacle);
    while (pause_ms(watch, -1))
        continue;

    LOCK_SCOPE(&probes->lock);
    g_hash_table_remove(probes->by_pid, GINT_TO_POINTER(watch->pid));
    probes->is_taken[watch->index] = false;
    probes->n_watches--;
    close(watch->pidfd);
    g_cond_broadcast(&probes->changed);
    return NULL;
}

void java_probes_add(JavaProbes *probes, pid_t pid) {
    LOCK_SCOPE(&probes->lock);
    const bool *free_index = memchr(probes->is_taken, false, sizeof probes->is_taken);

    if (!free_index || g_hash_table_contains(probes->by_pid, GINT_TO_POINTER(pid)))
        return;
    scoped_fd pidfd = pidfd_open(pid, 0);
    g_autofree Watch *watch = g_memdup2(&(Watch){probes, pid, free_index - probes->is_taken, pidfd}, sizeof(Watch));
    GThread *thread = pidfd < 0 ? NULL : g_thread_try_new("jvm", run_watch, watch, NULL);
    if (!thread)
        return;
    g_thread_unref(thread);
    pidfd = -1;
    probes->is_taken[watch->index] = true;
    probes->n_watches++;
    g_hash_table_insert(probes->by_pid, GINT_TO_POINTER(pid), g_steal_pointer(&watch));
}

const char *java_probes_obstacle(JavaProbes *probes, pid_t pid, bool may_wait) {
    LOCK_SCOPE(&probes->lock);

    for (gint64 start_us = g_get_monotonic_time();;) {
        const Watch *watch = g_hash_table_lookup(probes->by_pid, GINT_TO_POINTER(pid));

        if (!watch || watch->is_settled || !may_wait || !wait_for_change(probes, start_us))
            return watch && g_hash_table_contains(probes->by_pid, GINT_TO_POINTER(pid)) ? watch->obstacle : NULL;
    }
}
