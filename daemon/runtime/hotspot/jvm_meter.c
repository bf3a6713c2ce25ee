#include "jvm_meter.h"

#include "clock.h"
#include "jvm_figures.h"

#define GAUGE_INTERVAL_NS (900 * NS_PER_MS)
#define REPEAT_NS (30 * NS_PER_SECOND)
#define LATELY_NS (3 * NS_PER_SECOND)

enum {
    MAX_TERMS = 16
};

typedef struct {
    const char *key;
    unsigned n_terms;
    uint64_t addresses[MAX_TERMS];
    uint64_t value;
    uint64_t reported_ns;
} Gauge;

typedef enum {
    INVOCATIONS,
    TIME,
    LAST_ENTRY,
    LAST_EXIT,
    N_PARTS,
} Part;

static const char *const PARTS[N_PARTS] = {"invocations", "time", "lastEntryTime", "lastExitTime"};

typedef struct {
    char name[80];
    uint64_t addresses[N_PARTS];
    uint64_t count;
    uint64_t time_ns;
} Collector;

struct JvmMeter {
    Jvm *jvm;
    void (*report)(void *context, const char *name, Sample sample);
    void *context;
    uint64_t made_ns;
    GArray *gauges; /* NULL until the JVM has made all its counters */
    Collector collectors[MAX_COLLECTORS];
    uint64_t gauged_ns;
    uint64_t collected_ns;
};

JvmMeter *jvm_meter_new(Jvm *jvm, void (*report)(void *context, const char *name, Sample sample), void *context) {
    return g_memdup2(&(JvmMeter){jvm, report, context, clock_now_ns()}, sizeof(JvmMeter));
}

void jvm_meter_free(JvmMeter *meter) {
    if (meter && meter->gauges)
        g_array_unref(meter->gauges);
    g_free(meter);
}

static uint64_t started_ns(const JvmMeter *meter) {
    return meter->jvm->memory.process->identity.start_time_ns;
}

/* `parts` are as PARTS names them. Those of the last collection may be NULL. */
static void add_collector(const JvmMeter *meter, Collector *collector, const char *name, const PerfCounter **parts) {
    /* Those of a JVM that was running before are no news. */
    bool is_old = meter->made_ns > started_ns(meter) + LATELY_NS;

    if (!parts[INVOCATIONS] || !parts[TIME])
        return;
    for (Part part = 0; part < N_PARTS; part++)
        collector->addresses[part] = parts[part] ? parts[part]->address : 0;
    collector->count = is_old ? parts[INVOCATIONS]->number : 0;
    collector->time_ns = is_old ? parts[TIME]->number : 0;
    g_snprintf(collector->name, sizeof collector->name, "collection: %s", name);
}

static void find_collectors(JvmMeter *meter, GHashTable *counters) {
    for (int number = 0; number < MAX_COLLECTORS; number++) {
        const PerfCounter *name = jvm_collector_counter(counters, number, "name"), *parts[N_PARTS] = {0};

        /* Its own counters are mostly of concurrent work, and its pauses are nearly all the safepoints that there are.
         */
        if (name && g_str_has_prefix(name->text, "Shenandoah")) {
            parts[INVOCATIONS] = g_hash_table_lookup(counters, "sun.rt.safepoints");
            parts[TIME] = g_hash_table_lookup(counters, "sun.rt.safepointTime");
            add_collector(meter, meter->collectors, "Shenandoah, all safepoints", parts);
            return;
        }
        for (Part part = 0; name && part < N_PARTS; part++)
            parts[part] = jvm_collector_counter(counters, number, PARTS[part]);
        if (name)
            add_collector(meter, &meter->collectors[number], name->text, parts);
    }
}

static void find_counters(JvmMeter *meter) {
    g_autoptr(GHashTable) counters = perf_data_read(meter->jvm);

    if (!jvm_has_started(counters))
        return;
    meter->gauges = g_array_new(FALSE, FALSE, sizeof(Gauge));
    for (const JvmFigure *figure = JVM_FIGURES; figure->key; figure++) {
        g_autoptr(GPtrArray) terms = figure->is_on_timeline ? jvm_figure_counters(figure, counters) : NULL;
        Gauge gauge = {figure->key};

        for (; terms && gauge.n_terms < MIN(terms->len, MAX_TERMS); gauge.n_terms++)
            gauge.addresses[gauge.n_terms] = ((PerfCounter *)terms->pdata[gauge.n_terms])->address;
        if (gauge.n_terms)
            g_array_append_val(meter->gauges, gauge);
    }
    find_collectors(meter, counters);
}

static void read_collector(JvmMeter *meter, Collector *collector, uint64_t now_ns) {
    uint64_t parts[N_PARTS];

    for (Part part = 0; part < N_PARTS; part++)
        parts[part] = vm_load_word(&meter->jvm->memory, collector->addresses[part]);
    /* It is counted when it begins, and timed when it ends. */
    bool is_running = parts[LAST_ENTRY] > parts[LAST_EXIT];
    uint64_t count = parts[INVOCATIONS] - is_running;
    if (count <= collector->count || count > UINT32_MAX || parts[TIME] <= collector->time_ns)
        return;
    uint64_t n_new = count - collector->count, time_ns = parts[TIME] - collector->time_ns;
    uint64_t last_ns = is_running ? 0 : MIN(parts[LAST_EXIT] - parts[LAST_ENTRY], time_ns);
    /* The JVM's clock starts a few milliseconds after its process, unless the machine has been suspended since. */
    uint64_t entry_ns = CLAMP(parts[LAST_ENTRY] ? started_ns(meter) + parts[LAST_ENTRY] : now_ns,
                              now_ns - MIN(LATELY_NS + last_ns, now_ns), now_ns);

    if (n_new > 1 && last_ns) {
        meter->report(meter->context, collector->name,
                      (Sample){entry_ns - NS_PER_MS, time_ns - last_ns, (float)(n_new - 1)});
        meter->report(meter->context, collector->name, (Sample){entry_ns, last_ns, 1});
    } else {
        meter->report(meter->context, collector->name, (Sample){entry_ns, time_ns, (float)n_new});
    }
    collector->count = count;
    collector->time_ns = parts[TIME];
    meter->collected_ns = now_ns;
}

static void read_gauge(JvmMeter *meter, Gauge *gauge, uint64_t now_ns) {
    uint64_t value = 0;

    for (unsigned i = 0; i < gauge->n_terms; i++)
        value += vm_load_word(&meter->jvm->memory, gauge->addresses[i]);
    /* A JVM that has just ended reads as zeros. */
    if ((value == gauge->value && gauge->reported_ns && now_ns < gauge->reported_ns + REPEAT_NS) ||
        (gauge->value && !value))
        return;
    gauge->value = value;
    gauge->reported_ns = now_ns;
    meter->report(meter->context, gauge->key, (Sample){now_ns, value, 1});
}

bool jvm_meter_read(JvmMeter *meter) {
    uint64_t now_ns = meter->jvm->memory.since_ns = clock_now_ns();

    if (!meter->gauges)
        find_counters(meter);
    if (!meter->gauges)
        return now_ns < meter->made_ns + LATELY_NS;
    for (int number = 0; number < MAX_COLLECTORS; number++)
        if (*meter->collectors[number].name)
            read_collector(meter, &meter->collectors[number], now_ns);
    if (now_ns >= meter->gauged_ns + GAUGE_INTERVAL_NS) {
        meter->gauged_ns = now_ns;
        for (guint i = 0; i < meter->gauges->len; i++)
            read_gauge(meter, &g_array_index(meter->gauges, Gauge, i), now_ns);
    }
    return now_ns < meter->collected_ns + LATELY_NS;
}
