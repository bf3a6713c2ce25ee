#include "hotspot.h"

#include <errno.h>

#include "clock.h"
#include "java_walk.h"

#define RETRY_NS (50 * NS_PER_MS)
#define MAX_RETRY_NS (60 * NS_PER_SECOND)
#define RESTLESS_NS (2 * NS_PER_SECOND)
#define RESTLESS_DELAY_NS (10 * NS_PER_MS) /* while a JVM is young, or frees code and classes */

typedef struct {
    Runtime runtime;
    Jvm *jvm; /* NULL until it has been opened */
    CodeCache *cache;
    Methods *methods;
    JavaSites *sites;
    uint64_t call_stub_return;
    uint64_t retry_ns;
    uint64_t next_try_ns;
    uint64_t restless_ns; /* until when */
} HotSpot;

static Runtime *probe(Process *process) {
    if (!jvm_find_library(process))
        return NULL;
    HotSpot *hotspot = g_new(HotSpot, 1);
    *hotspot = (HotSpot){.runtime = {.type = &HOTSPOT_RUNTIME, .label = "HotSpot", .max_delay_ns = RESTLESS_DELAY_NS}};
    hotspot->restless_ns = clock_now_ns() + RESTLESS_NS;
    return &hotspot->runtime;
}

static void free_hotspot(Runtime *runtime) {
    HotSpot *hotspot = (HotSpot *)runtime;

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

static bool is_ready(HotSpot *hotspot, const Walk *walk) {
    if (hotspot->jvm)
        return true;
    if (walk->record->time_ns < hotspot->next_try_ns)
        return false;
    hotspot->retry_ns = MIN(2 * hotspot->retry_ns + RETRY_NS, MAX_RETRY_NS);
    hotspot->next_try_ns = clock_now_ns() + hotspot->retry_ns;
    return open_jvm(hotspot, walk->process);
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
    java_sites_begin(hotspot->sites);
    uint64_t changed_ns = methods_begin(hotspot->methods, time_ns) ? time_ns : code_cache_churned_ns(hotspot->cache);
    hotspot->restless_ns = MAX(hotspot->restless_ns, changed_ns + RESTLESS_NS);
    hotspot->runtime.max_delay_ns = time_ns < hotspot->restless_ns ? RESTLESS_DELAY_NS : JIT_DELAY_NS;
}

static Step step(Runtime *runtime, Walk *walk) {
    HotSpot *hotspot = (HotSpot *)runtime;

    if (!is_ready(hotspot, walk)) {
        runtime->max_delay_ns = JIT_DELAY_NS;
        return STEP_PASS;
    }
    if (hotspot->jvm->memory.since_ns != walk->record->time_ns)
        begin_sample(hotspot, walk->record->time_ns);
    if (!hotspot->sites || !code_cache_contains(hotspot->cache, walk->at.registers[R_PC]))
        return STEP_PASS;
    return java_walk_step(&(JavaWalk){hotspot->jvm, hotspot->sites, walk, hotspot->call_stub_return});
}

const RuntimeType HOTSPOT_RUNTIME = {.probe = probe, .free = free_hotspot, .step = step};
