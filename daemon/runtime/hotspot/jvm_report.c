#include "jvm_report.h"

#include "clock.h"
#include "jvm_figures.h"
#include "methods.h"
#include "scopes.h"

enum {
    MAX_LISTING_BYTES = 96 << 20 /* some 800,000 names */
};

static const struct {
    const char *flag;
    const char *name;
} COLLECTORS[] = {
    {"UseG1GC", "G1"},
    {"UseZGC", "ZGC"},
    {"UseShenandoahGC", "Shenandoah"},
    {"UseParallelGC", "Parallel"},
    {"UseConcMarkSweepGC", "CMS"},
    {"UseEpsilonGC", "Epsilon"},
};

static char *keep_text(Arena *arena, const char *text) {
    return arena_copy_string(arena, text);
}

static void *keep_list(Arena *arena, const GPtrArray *list, size_t *ret_length) {
    *ret_length = list->len;
    return arena_copy(arena, list->pdata, list->len * sizeof(void *));
}

static void add_figure(GPtrArray *figures, Arena *arena, const char *key, const char *meaning, uint64_t value) {
    Wire__Figure figure = WIRE__FIGURE__INIT;

    figure.key = keep_text(arena, key);
    figure.meaning = keep_text(arena, meaning);
    figure.value = value;
    g_ptr_array_add(figures, arena_copy(arena, &figure, sizeof figure));
}

static void add_sum(GPtrArray *figures, Arena *arena, const JvmFigure *figure, GHashTable *counters) {
    g_autoptr(GPtrArray) terms = jvm_figure_counters(figure, counters);
    uint64_t sum = 0;

    for (guint i = 0; i < terms->len; i++)
        sum += ((PerfCounter *)terms->pdata[i])->number;
    if (terms->len)
        add_figure(figures, arena, figure->key, figure->meaning, sum);
}

static void add_collections(Wire__Jvm *report, GHashTable *counters, Arena *arena) {
    g_autoptr(GPtrArray) list = g_ptr_array_new();

    for (int i = 0; i < MAX_COLLECTORS; i++) {
        const PerfCounter *name = jvm_collector_counter(counters, i, "name");
        const PerfCounter *count = jvm_collector_counter(counters, i, "invocations");
        const PerfCounter *time = jvm_collector_counter(counters, i, "time");
        Wire__Collections collections = WIRE__COLLECTIONS__INIT;

        if (!name || !count || !time)
            continue;
        collections.name = keep_text(arena, name->text);
        collections.count = count->number;
        collections.time_ns = time->number;
        g_ptr_array_add(list, arena_copy(arena, &collections, sizeof collections));
    }
    report->collections = keep_list(arena, list, &report->n_collections);
}

Wire__Jvm *jvm_report(Jvm *jvm, Arena *arena) {
    g_autoptr(GHashTable) counters = perf_data_read(jvm);
    g_autoptr(GPtrArray) figures = g_ptr_array_new();
    const PerfCounter *version = g_hash_table_lookup(counters, "java.property.java.version");
    Wire__Jvm report = WIRE__JVM__INIT;
    char release[128];

    vm_read_string(&jvm->memory, vm_load(&jvm->memory, 0, jvm->layout.release), release, sizeof release);
    report.version = keep_text(arena, version ? version->text : release);
    report.collector = "Serial";
    for (size_t i = 0; i < G_N_ELEMENTS(COLLECTORS); i++) {
        if (jvm_flag_is_on(jvm, COLLECTORS[i].flag)) {
            report.collector = (char *)COLLECTORS[i].name;
            break;
        }
    }
    report.is_precise = jvm_flag_is_on(jvm, "DebugNonSafepoints");
    if (jvm_flag_is_on(jvm, "DisableAttachMechanism"))
        report.attach_obstacle = "it was started with -XX:+DisableAttachMechanism";
    else if (g_hash_table_size(counters) && !jvm_has_started(counters))
        report.attach_obstacle = "it is still starting (try again)";
    report.has_counters = g_hash_table_size(counters) > 0;
    add_figure(figures, arena, "uptime_ns", "Running for",
               clock_read_ns(CLOCK_BOOTTIME) - jvm->memory.process->identity.start_time_ns);
    add_figure(figures, arena, "heap_limit_bytes", "Heap limit",
               vm_load_word(&jvm->memory, jvm_find_flag(jvm, "MaxHeapSize").address));
    for (const JvmFigure *figure = JVM_FIGURES; figure->key; figure++)
        add_sum(figures, arena, figure, counters);
    report.figures = keep_list(arena, figures, &report.n_figures);
    add_collections(&report, counters, arena);
    return arena_copy(arena, &report, sizeof report);
}

typedef struct {
    Jvm *jvm;
    Arena *arena;
    Methods *methods;
    GPtrArray *compiled;
    GPtrArray *inlined; /* of the present method */
    Table seen;
} Listing;

static bool is_full(const Listing *listing) {
    return listing->arena->size_bytes > MAX_LISTING_BYTES;
}

static char *name_method(Listing *listing, uint64_t address) {
    const Method *method = is_full(listing) ? NULL : methods_find(listing->methods, address);

    return method ? keep_text(listing->arena, method->function->system_name) : NULL;
}

static void note_inlined(void *context, const Scopes *scopes) {
    Listing *listing = context;

    for (unsigned i = 1; i < scopes->depth; i++) {
        bool *is_seen = table_add(&listing->seen, scopes->all[i].method);
        char *name = *is_seen ? NULL : name_method(listing, scopes->all[i].method);

        *is_seen = true;
        if (name)
            g_ptr_array_add(listing->inlined, name);
    }
}

static void add_compiled(void *context, const Blob *blob) {
    Listing *listing = context;
    Wire__CompiledMethod compiled = WIRE__COMPILED_METHOD__INIT;

    if (!blob->is_in_use || !(compiled.name = name_method(listing, blob->method)))
        return;
    compiled.id = blob->id;
    compiled.level = blob->level;
    compiled.is_osr = blob->is_osr;
    compiled.size_bytes = blob_body_bytes(blob);
    scopes_visit(listing->jvm, blob, note_inlined, listing);
    if (is_full(listing))
        return;
    compiled.inlined = keep_list(listing->arena, listing->inlined, &compiled.n_inlined);
    g_ptr_array_set_size(listing->inlined, 0);
    table_clear(&listing->seen, NULL);
    g_ptr_array_add(listing->compiled, arena_copy(listing->arena, &compiled, sizeof compiled));
}

void jvm_report_compiled(Jvm *jvm, Wire__Jvm *report, Arena *arena) {
    g_autoptr(GPtrArray) compiled = g_ptr_array_new();
    g_autoptr(GPtrArray) inlined = g_ptr_array_new();
    Listing listing = {jvm, arena, methods_new(jvm), compiled, inlined, TABLE_OF(bool)};
    CodeCache *cache = code_cache_new(jvm);

    code_cache_visit(cache, add_compiled, &listing);
    report->has_more_compiled = is_full(&listing);
    report->compiled = keep_list(arena, compiled, &report->n_compiled);
    code_cache_free(cache);
    methods_free(listing.methods);
}
