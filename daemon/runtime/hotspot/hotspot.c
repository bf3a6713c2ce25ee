#include "hotspot.h"

#include <errno.h>

#include "clock.h"
#include "java_walk.h"

#define RETRY_NS (50 * NS_PER_MS)
#define MAX_RETRY_NS (60 * NS_PER_SECOND)
#define RESTLESS_NS (3 * NS_PER_SECOND)
#define MIN_DELAY_NS (10 * NS_PER_MS)
#define MAX_DELAY_NS NS_PER_SECOND

enum {
    AGE_PER_DELAY = 20
};

typedef struct {
    Runtime runtime;
    Jvm *jvm; /* NULL until it has been opened */
    CodeCache *cache;
    Methods *methods;
    JavaSites *sites;
    JavaLocks *locks;
    uint64_t call_stub_return;
    uint64_t retry_ns;
    uint64_t next_try_ns;
    uint64_t started_ns;
} HotSpot;

static Runtime *probe(Process *process) {
    if (!jvm_find_library(process))
        return NULL;
    HotSpot *hotspot = g_new(HotSpot, 1);
    *hotspot = (HotSpot){.runtime = {.type = &HOTSPOT_RUNTIME, .label = "HotSpot", .max_delay_ns = MIN_DELAY_NS}};
    hotspot->started_ns = process->identity.start_time_ns ? process->identity.start_time_ns : clock_now_ns();
    return &hotspot->runtime;
}

static void free_hotspot(Runtime *runtime) {
    HotSpot *hotspot = (HotSpot *)runtime;

    java_locks_free(hotspot->locks);
    java_sites_free(hotspot->sites);
    methods_free(hotspot->methods);
    code_cache_free(hotspot->cache);
    g_free(hotspot->jvm);
    g_free(hotspot);
}

static bool open_jvm(HotSpot *hotspot, Process *process) {
    const char *lacking;

    int r = hotspot->jvm ? 1 : jvm_open(process, &hotspot->jvm, &lacking);
    if (r == -EPROTO) {
        g_autofree char *note =
            g_strdup_printf("its JVM has an unknown layout, with no %s, so its Java frames are named "
                            "only by a perf map (use JDK 8 to 25, or upgrade profd)",
                            lacking);

        hotspot->runtime.note = g_intern_string(note);
    } else if (r == 0) {
        g_autofree char *label = g_strdup_printf("HotSpot %u", MIN(hotspot->jvm->version, 99));

        hotspot->runtime.label = g_intern_string(label);
        hotspot->runtime.note = NULL;
        hotspot->cache = code_cache_new(hotspot->jvm);
    }
    return r >= 0;
}

bool hotspot_make_precise(Runtime *runtime, Process *process) {
    HotSpot *hotspot = (HotSpot *)runtime;

    if (!open_jvm(hotspot, process))
        return false;
    JvmFlag flag = jvm_find_flag(hotspot->jvm, "DebugNonSafepoints");
    if (flag.is_default && flag.address >= hotspot->jvm->layout.variables.start &&
        flag.address < hotspot->jvm->layout.variables.end)
        process_write(process, flag.address, &(bool){true}, sizeof(bool));
    return true;
}

static bool is_ready(HotSpot *hotspot, Process *process, uint64_t time_ns) {
    if (hotspot->jvm)
        return true;
    if (time_ns < hotspot->next_try_ns)
        return false;
    hotspot->retry_ns = MIN(2 * hotspot->retry_ns + RETRY_NS, MAX_RETRY_NS);
    hotspot->next_try_ns = clock_now_ns() + hotspot->retry_ns;
    return open_jvm(hotspot, process);
}

/*
 * Large batches cost least, but what a JVM has freed by then cannot be named, nor anything new once it has ended. So
 * samples wait for a small part of its age, and hardly at all after a loss.
 */
static uint64_t choose_delay_ns(const HotSpot *hotspot, uint64_t time_ns) {
    uint64_t age_ns = time_ns - MIN(hotspot->started_ns, time_ns);

    if (age_ns < RESTLESS_NS || time_ns < java_sites_missed_ns(hotspot->sites) + RESTLESS_NS)
        return MIN_DELAY_NS;
    return code_cache_is_churning(hotspot->cache) ? JIT_DELAY_NS : MIN(age_ns / AGE_PER_DELAY, MAX_DELAY_NS);
}

static void begin_sample(HotSpot *hotspot, uint64_t time_ns) {
    Jvm *jvm = hotspot->jvm;

    jvm->memory.since_ns = time_ns;
    if (!hotspot->call_stub_return) {
        /* By now it has its counters and its heap. */
        hotspot->call_stub_return = vm_load(&jvm->memory, 0, jvm->layout.call_stub_return);
        if (!hotspot->call_stub_return)
            return;
        hotspot->methods = methods_new(jvm);
        hotspot->sites = java_sites_new(jvm, hotspot->cache, hotspot->methods);
    }
    methods_begin(hotspot->methods, time_ns);
    java_sites_begin(hotspot->sites);
    hotspot->runtime.max_delay_ns = choose_delay_ns(hotspot, time_ns);
}

static Step step(Runtime *runtime, Walk *walk) {
    HotSpot *hotspot = (HotSpot *)runtime;

    if (!is_ready(hotspot, walk->process, walk->record->time_ns)) {
        runtime->max_delay_ns = JIT_DELAY_NS;
        return STEP_PASS;
    }
    if (hotspot->jvm->memory.since_ns != walk->record->time_ns)
        begin_sample(hotspot, walk->record->time_ns);
    if (!hotspot->sites || !code_cache_contains(hotspot->cache, walk->at.registers[R_PC]))
        return STEP_PASS;
    return java_walk_step(&(JavaWalk){hotspot->jvm, hotspot->sites, walk, hotspot->call_stub_return});
}

Frame *hotspot_name_class(Runtime *runtime, uint64_t address) {
    HotSpot *hotspot = (HotSpot *)runtime;

    return hotspot->methods ? methods_name_class(hotspot->methods, address) : NULL;
}

JavaLocks *hotspot_locks(Runtime *runtime, Process *process) {
    HotSpot *hotspot = (HotSpot *)runtime;
    uint64_t now_ns = clock_now_ns();

    if (!is_ready(hotspot, process, now_ns))
        return NULL;
    Jvm *jvm = hotspot->jvm;
    jvm->memory.since_ns = now_ns;
    if (!hotspot->locks && vm_load(&jvm->memory, 0, jvm->layout.call_stub_return))
        hotspot->locks = java_locks_new(jvm);
    return hotspot->locks;
}

const RuntimeType HOTSPOT_RUNTIME = {.probe = probe, .free = free_hotspot, .step = step};
