#include "java_probes.h"

#include "clock.h"
#include "headroom.h"
#include "symbol_scan.h"

#define CHECK_NS (900 * NS_PER_MS)
#define REST_NS (600 * NS_PER_SECOND)

enum {
    STRIKES = 3, /* checks in a row: a JVM starts with small buffers, and refills them often */
    MAX_COST_PERCENT = 1,
};

static const char NO_SYMBOLS[] =
    "no allocation samples: its libjvm.so is stripped (install its debug symbols, which on "
    "Debian are openjdk-%u-dbg, and restart profd)";
static const char NO_HOOKS[] = "no allocation samples: its JVM lacks the functions to probe (use JDK 8u262 or later)";
static const char NO_BUFFERS[] =
    "no allocation samples: every allocation would hit the probe (start it without -XX:-UseTLAB)";
static const char NO_DESCRIPTORS[] = "no allocation samples: the daemon has no file descriptors left (raise its limit)";
static const char TOO_COSTLY[] =
    "no allocation samples for ten minutes: the probes cost it over 1% (give it larger TLABs)";

/* They take the same arguments in JDK 8, where their names end in `_event`. */
static const struct {
    const char *pattern;
    enum probe_role role;
} HOOKS[] = {
    {"_ZN11AllocTracer*send_allocation_in_new_tlab*HeapWord*", ROLE_NEW_TLAB},
    {"_ZN11AllocTracer*send_allocation_outside_tlab*HeapWord*", ROLE_OUTSIDE_TLAB},
};

typedef struct {
    uint64_t time_ns;
    uint64_t cost_ns;
    uint64_t cpu_ns;
} Reading;

struct JavaProbes {
    Uprobes *uprobes;
    Jvm *jvm;
    uint16_t index;
    File *library; /* NULL until the hooks have been looked for */
    Image image;
    uint64_t hooks[G_N_ELEMENTS(HOOKS)];
    GPtrArray *links;
    pid_t tid; /* that they are bound to */
    Reading last;
    int n_strikes;
    const char *obstacle;
    uint64_t obstacle_until_ns;
};

JavaProbes *java_probes_new(Uprobes *uprobes, Jvm *jvm, uint16_t index) {
    return g_memdup2(&(JavaProbes){uprobes, jvm, index, .links = g_ptr_array_new()}, sizeof(JavaProbes));
}

void java_probes_free(JavaProbes *probes) {
    if (!probes)
        return;
    uprobes_detach(probes->uprobes, probes->links);
    g_ptr_array_unref(probes->links);
    file_unref(probes->library);
    g_free(probes);
}

static void note_hook(void *context, const Definition *definition) {
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS) && g_str_has_prefix(definition->name, "_ZN11AllocT"); i++)
        if (definition->is_function && !strchr(definition->name, '.') &&
            g_pattern_match_simple(HOOKS[i].pattern, definition->name))
            ((JavaProbes *)context)->hooks[i] = definition->address;
}

static const char *find_hooks(JavaProbes *probes) {
    Jvm *jvm = probes->jvm;

    probes->library = file_ref(jvm_find_library(jvm->memory.process)->file);
    if (!jvm_flag_is_on(jvm, "UseTLAB"))
        return NO_BUFFERS;
    image_read(probes->library->fd, &probes->image);
    Access access = process_access(jvm->memory.process, probes->library);
    if (!symbol_scan_full(&probes->image, &access, probes->library->path, note_hook, probes)) {
        g_autofree char *message = g_strdup_printf(NO_SYMBOLS, MIN(jvm->version, 99));

        return g_intern_string(message);
    }
    return probes->hooks[0] && probes->hooks[1] && jvm->layout.thread_allocated.offset ? NULL : NO_HOOKS;
}

static pid_t pid_of(const JavaProbes *probes) {
    return probes->jvm->memory.process->identity.pid;
}

static Reading take_reading(const JavaProbes *probes) {
    clockid_t cpu_clock = CLOCK_MONOTONIC;

    clock_getcpuclockid(pid_of(probes), &cpu_clock);
    return (Reading){clock_now_ns(), uprobes_programs(probes->uprobes)->bss->jvm_costs_ns[probes->index],
                     clock_read_ns(cpu_clock)};
}

static const char *attach(JavaProbes *probes) {
    const char *obstacle = probes->library ? NULL : find_hooks(probes);

    probes->tid = identity_find_thread(pid_of(probes));
    for (size_t i = 0; i < G_N_ELEMENTS(HOOKS) && !obstacle && probes->tid > 0; i++) {
        union probe_cookie cookie = {
            .role = HOOKS[i].role, .owner = probes->index, .detail = probes->jvm->layout.thread_allocated.offset};
        int r = uprobes_attach(probes->uprobes,
                               (ProbeRequest){probes->library, &probes->image, probes->hooks[i], probes->tid, cookie},
                               probes->links);

        if (r < 0) {
            g_autofree char *message =
                g_strdup_printf("no allocation samples: it cannot be probed (%s)", g_strerror(-r));

            obstacle = g_intern_string(message);
        }
    }
    probes->last = take_reading(probes);
    probes->n_strikes = 0;
    return obstacle;
}

/* A request for a higher rate has accepted its cost. */
static bool is_asked_for(const JavaProbes *probes, uid_t owner) {
    const struct sampler_settings *samplers = uprobes_programs(probes->uprobes)->bss->samplers;

    for (int i = 1; i < MAX_SAMPLERS; i++)
        if (samplers[i].kind == KIND_ALLOC && (!samplers[i].pid || samplers[i].pid == (uint32_t)pid_of(probes)) &&
            (!samplers[i].uid || samplers[i].uid == owner))
            return true;
    return false;
}

static void check_cost(JavaProbes *probes, uid_t owner) {
    Reading now = take_reading(probes);
    Reading used = {now.time_ns - probes->last.time_ns, now.cost_ns - probes->last.cost_ns,
                    now.cpu_ns - probes->last.cpu_ns};
    /* A JVM that is mostly idle is slowed by nothing. */
    bool is_costly = 100 * used.cost_ns > MAX_COST_PERCENT * MAX(used.cpu_ns, used.time_ns / 4);

    probes->last = now;
    probes->n_strikes = is_costly && !is_asked_for(probes, owner) ? probes->n_strikes + 1 : 0;
    if (probes->n_strikes == STRIKES) {
        probes->obstacle = TOO_COSTLY;
        probes->obstacle_until_ns = now.time_ns + REST_NS;
    }
    /* Only a JVM that has gone quiet can have lost the thread that its probes are bound to. */
    if (!used.cost_ns && used.cpu_ns > used.time_ns / 10 && identity_find_thread(pid_of(probes)) != probes->tid)
        uprobes_detach(probes->uprobes, probes->links);
}

const char *java_probes_tend(JavaProbes *probes, bool are_wanted, uid_t owner) {
    uint64_t now_ns = clock_now_ns();

    if (now_ns >= probes->obstacle_until_ns)
        probes->obstacle = NULL;
    if (probes->links->len && now_ns - probes->last.time_ns >= CHECK_NS)
        check_cost(probes, owner);
    bool is_due = are_wanted && !probes->obstacle && !probes->links->len;
    if (is_due && !headroom_is_enough())
        return NO_DESCRIPTORS;
    if (is_due && (probes->obstacle = attach(probes)))
        probes->obstacle_until_ns = UINT64_MAX;
    if (!are_wanted || probes->obstacle)
        uprobes_detach(probes->uprobes, probes->links);
    return probes->obstacle;
}
