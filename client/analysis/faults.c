#include "faults.h"

#include <math.h>

#include "amount.h"
#include "clock.h"
#include "margin.h"
#include "thread_dump.h"

#define MIN_CPUS 0.02 /* a process that is less busy has no problem with CPU time */
#define MIN_BYTES_A_SECOND 50e6
#define MIN_GROWTH_BYTES 8e6
#define MIN_JVM_CPU_NS 3e9 /* before which interpreting and compiling are only its start */

enum {
    MIN_SAMPLES = 50,
    GROWTH_PARTS = 4,
    MIN_THROTTLED_PERIODS = 2,
};

static double seconds_of(const Profile *profile) {
    return profile->message->duration_nanos > 0 ? (double)profile->message->duration_nanos / NS_PER_SECOND : 1;
}

/* Whether a part of a process's CPU time is above a share, its margin included. */
static bool is_large(const Subject *subject, double part_ns, double threshold) {
    double share = part_ns / MAX(subject->cpu_ns, 1);

    return subject->n_samples >= MIN_SAMPLES &&
           subject->cpu_ns / NS_PER_SECOND >= MIN_CPUS * seconds_of(subject->evidence->cpu) &&
           share - margin_of_share(share, subject->n_samples) / 2 >= threshold;
}

static Finding describe_share(const Subject *subject, double part_ns, const char *phrase, const char *name) {
    g_autofree char *cpu = amount_format((int64_t)subject->cpu_ns, "nanoseconds");
    double share = part_ns / subject->cpu_ns;

    return (Finding){part_ns / NS_PER_SECOND / seconds_of(subject->evidence->cpu),
                     g_strdup_printf("%.0f%% +-%.0f of its %s of CPU time %s%s.", 100 * share,
                                     ceil(100 * margin_of_share(share, subject->n_samples)), cpu, phrase, name),
                     g_strdup(name)};
}

static Finding check_share(const Fault *fault, const Subject *subject) {
    const Heap *heap = &subject->heaps[fault->heap];
    bool is_of_start =
        (fault->heap == HEAP_INTERPRETED || fault->heap == HEAP_COMPILER) && subject->cpu_ns < MIN_JVM_CPU_NS;

    if (is_of_start || !is_large(subject, heap->total, fault->threshold))
        return (Finding){0};
    return describe_share(subject, heap->total, fault->phrase,
                          g_str_has_suffix(fault->phrase, " ") ? heap_top(heap, &(double){0}) : "");
}

static Finding check_function(const Fault *fault, const Subject *subject) {
    double weight;
    const char *name = heap_top(&subject->heaps[HEAP_CPU], &weight);

    return is_large(subject, weight, fault->threshold) ? describe_share(subject, weight, "is spent in ", name)
                                                       : (Finding){0};
}

static Finding check_allocation(const Fault *fault, const Subject *subject) {
    const Heap *sites = &subject->heaps[HEAP_ALLOC];
    double weight, class_weight;
    const char *site = heap_top(sites, &weight), *class = heap_top(&subject->heaps[HEAP_CLASSES], &class_weight);
    double rate = weight ? sites->total / seconds_of(subject->evidence->alloc) : 0;

    if (rate < MIN_BYTES_A_SECOND || weight < fault->threshold * sites->total)
        return (Finding){0};
    g_autofree char *amount = amount_format((int64_t)rate, "bytes");
    g_autofree char *classes =
        g_strdup_printf(" The most of one class, %.0f%%, is %s.", 100 * class_weight / sites->total, class);
    /* A gigabyte a second costs about a third of a CPU. */
    return (Finding){MIN(rate / 3e9, 1) * weight / sites->total,
                     g_strdup_printf("It allocates %s a second, %.0f%% of that in %s.%s", amount,
                                     100 * weight / sites->total, site, *class ? classes : ""),
                     g_strdup(site)};
}

static Finding check_pauses(const Fault *fault, const Subject *subject) {
    const json_t *events = subject->jvm_events, *longest = NULL;
    double longest_ns = fault->threshold, total_ns = 0;

    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        double pause_ns = (double)sheet_number(event, "pause_ns");
        total_ns += pause_ns;
        pause_ns /= (double)MAX(sheet_number(event, "count"), 1);
        longest = pause_ns >= longest_ns ? event : longest;
        longest_ns = MAX(longest_ns, pause_ns);
    }
    if (!longest)
        return (Finding){0};
    g_autofree char *pause = amount_format((int64_t)longest_ns, "nanoseconds"),
                    *total = amount_format((int64_t)total_ns, "nanoseconds");
    g_autofree char *time = amount_format(sheet_number(longest, "time_ns"), "date");
    return (Finding){longest_ns / NS_PER_SECOND,
                     g_strdup_printf("A collection (%s) stopped it for %s at %s. All of them stopped it for %s.",
                                     sheet_string(longest, "collector"), pause, time, total)};
}

static Finding check_contention(const Fault *fault, const Subject *subject) {
    const Heap *locks = &subject->heaps[HEAP_LOCKS];
    double n_waiting = locks->total ? locks->total / NS_PER_SECOND / seconds_of(subject->evidence->lock) : 0, weight;
    const json_t *deadlocks = json_object_get(json_object_get(subject->evidence->dumps, subject->pid), "deadlocks");

    if (n_waiting < fault->threshold || json_array_size(deadlocks))
        return (Finding){0};
    const char *class = heap_top(locks, &weight), *doing = heap_top(&subject->heaps[HEAP_HOLDERS], &weight);
    return (Finding){n_waiting, g_strdup_printf("On average %.1f threads wait for a lock%s%s.%s%s%s", n_waiting,
                                                *class ? ", most for " : "", class,
                                                *doing ? " Its holder is mostly " : "", doing, *doing ? "." : "")};
}

static Finding check_deadlock(const Fault *fault, const Subject *subject) {
    const json_t *cycle =
        json_array_get(json_object_get(json_object_get(subject->evidence->dumps, subject->pid), "deadlocks"), 0);
    GString *text = cycle ? g_string_new(NULL) : NULL;

    for (size_t i = 0; i < json_array_size(cycle); i++) {
        g_autofree char *wait = thread_dump_format_wait(json_array_get(cycle, i));
        g_string_append_printf(text, "%s%s.", i ? " " : "", wait);
    }
    return (Finding){1, text ? g_string_free(text, FALSE) : NULL};
}

/* The least that it had in each part of its time. Memory that is used and given back leaves those level. */
static bool find_floors(const Subject *subject, const json_t *events, const char *key, double *floors,
                        double *ret_seconds) {
    const Pprof__Profile *window = subject->evidence->cpu->message;
    double since_ns = INFINITY, until_ns = (double)window->time_nanos + (double)window->duration_nanos;
    int n_filled = 0;

    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        double time_ns = (double)sheet_number(event, "time_ns"), bytes = (double)sheet_number(event, key);
        if (!bytes)
            continue;
        since_ns = MIN(since_ns, time_ns);
        int part = MIN((int)((time_ns - since_ns) / MAX(until_ns - since_ns, 1) * GROWTH_PARTS), GROWTH_PARTS - 1);
        n_filled += !floors[part];
        floors[part] = floors[part] ? MIN(floors[part], bytes) : bytes;
    }
    *ret_seconds = (until_ns - since_ns) / NS_PER_SECOND * (GROWTH_PARTS - 1) / GROWTH_PARTS;
    return n_filled == GROWTH_PARTS;
}

static int64_t count_collections(const Subject *subject) {
    const json_t *events = subject->jvm_events;
    int64_t count = 0;

    for (size_t i = 0; i < json_array_size(events); i++)
        count += sheet_number(json_array_get(events, i), "count");
    return count;
}

static Finding check_growth(const Fault *fault, const Subject *subject) {
    double floors[GROWTH_PARTS] = {0}, seconds;
    bool is_java = json_array_size(subject->jvm_events);

    /* A Java heap also grows while nothing collects it. */
    if (!subject->evidence->cpu || (is_java && count_collections(subject) < 2 * GROWTH_PARTS) ||
        !find_floors(subject, is_java ? subject->jvm_events : subject->memory_events,
                     is_java ? "heap_used_bytes" : "private_bytes", floors, &seconds))
        return (Finding){0};
    double growth = floors[GROWTH_PARTS - 1] - floors[0];
    for (int part = 1; part < GROWTH_PARTS; part++)
        if (floors[part] - floors[part - 1] < growth / GROWTH_PARTS / 2)
            return (Finding){0};
    if (growth < MAX(MIN_GROWTH_BYTES, fault->threshold * floors[0]))
        return (Finding){0};
    g_autofree char *first = amount_format((int64_t)floors[0], "bytes"),
                    *last = amount_format((int64_t)floors[GROWTH_PARTS - 1], "bytes");
    return (Finding){MIN(growth / floors[0], 1),
                     g_strdup_printf("The least %s has risen steadily, from %s to %s in about %.0f s.",
                                     is_java ? "Java heap that it uses" : "memory that it has", first, last, seconds),
                     .next = is_java ? "jvm --histogram" : "top --kind live"};
}

static Finding check_throttling(const Fault *fault, const Subject *subject) {
    const json_t *counts = json_object_get(subject->evidence->throttling, subject->pid);
    json_int_t n_throttled = sheet_number(counts, "throttled"), n_periods = sheet_number(counts, "periods");

    if (n_throttled < MIN_THROTTLED_PERIODS || (double)n_throttled < fault->threshold * (double)n_periods ||
        subject->cpu_ns / NS_PER_SECOND < MIN_CPUS * seconds_of(subject->evidence->cpu))
        return (Finding){0};
    return (Finding){(double)n_throttled / (double)MAX(n_periods, 1),
                     g_strdup_printf("%s used up its CPU quota, and was stopped, in %lld of the last %lld periods.",
                                     sheet_string(counts, "cgroup"), n_throttled, n_periods)};
}

const Fault FAULTS[] = {
    {"deadlock", "Threads are deadlocked", check_deadlock, 0, 1e6, "threads", NEXT_OF_NOW},
    {"throttling", "Its CPU quota holds it back", check_throttling, 0.1, 2, "top --kind wall --by state", NEXT_OF_NOW},
    {"pauses", "The collector pauses it for long", check_pauses, 200e6, 2, "jvm", NEXT_OF_PAST},
    {"growth", "Its memory grows steadily", check_growth, 0.1, 1, NULL, NEXT_OF_NOW},
    {"contention", "Threads wait for locks", check_contention, 0.3, 1, "top --kind lock --by holder", NEXT_OF_NOW},
    {"function", "One function dominates", check_function, 0.4, 1, "tree --focus "},
    {"allocation", "One place allocates most", check_allocation, 0.5, 1, "tree --kind alloc --focus "},
    {"collector", "The collector is busy", check_share, 0.25, 1.5, "top --kind alloc --by class", NEXT_OF_WINDOW,
     HEAP_COLLECTOR, "goes to collecting garbage"},
    {"exceptions", "Exceptions are being built", check_share, 0.1, 2, "tree --focus ", NEXT_OF_WINDOW, HEAP_EXCEPTIONS,
     "goes to exceptions, most of them from "},
    {"interpreted", "Code stays interpreted", check_share, 0.3, 2, "annotate ", NEXT_OF_WINDOW, HEAP_INTERPRETED,
     "is spent in the interpreter, most in "},
    {"compiling", "The JIT compiles heavily", check_share, 0.35, 1, "jvm --compiled", NEXT_OF_NOW, HEAP_COMPILER,
     "goes to compiling"},
    {"kernel", "The kernel does much of its work", check_share, 0.4, 1.2, "tree --focus ", NEXT_OF_WINDOW, HEAP_KERNEL,
     "is spent in the kernel, most for "},
    {"symbols", "Symbols are missing (install debug symbols, or have its JIT write a perf map)", check_share, 0.3, 0.5,
     "ps", NEXT_OF_PAST, HEAP_UNNAMED, "is spent in code with no name, most in "},
    {NULL},
};
