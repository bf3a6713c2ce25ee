#include "subject.h"

#include "margin.h"
#include "table.h"
#include "traits.h"

typedef struct {
    const Evidence *evidence;
    GPtrArray *subjects;
    Table by_pid;
} Census;

static void subject_free(void *data) {
    Subject *subject = data;

    for (HeapId id = 0; id < N_HEAPS; id++)
        g_hash_table_unref(subject->heaps[id].weights);
    json_decref(subject->jvm_events);
    json_decref(subject->memory_events);
    g_free(subject->pid);
    g_free(subject->comm);
    g_free(subject);
}

static Subject *find_subject(Census *census, int64_t pid, const char *comm) {
    Subject **subject = table_add(&census->by_pid, (uint32_t)pid);

    if (!*subject) {
        *subject = g_memdup2(&(Subject){census->evidence, g_strdup_printf("%u", (uint32_t)pid)}, sizeof(Subject));
        (*subject)->jvm_events = json_array();
        (*subject)->memory_events = json_array();
        for (HeapId id = 0; id < N_HEAPS; id++)
            (*subject)->heaps[id].weights = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        g_ptr_array_add(census->subjects, *subject);
    }
    /* The last, since a process has its parent's name until it runs its own program. */
    if (g_strcmp0((*subject)->comm, comm) != 0) {
        g_free((*subject)->comm);
        (*subject)->comm = g_strdup(comm);
    }
    return *subject;
}

static void heap_add(Heap *heap, const char *name, double weight) {
    double *sum = g_hash_table_lookup(heap->weights, name);

    if (!sum)
        g_hash_table_insert(heap->weights, g_strdup(name), sum = g_new0(double, 1));
    *sum += weight;
    heap->total += weight;
}

const char *heap_top(const Heap *heap, double *ret_weight) {
    const char *top = "";
    GHashTableIter next;
    void *name, *weight;

    *ret_weight = 0;
    for (g_hash_table_iter_init(&next, heap->weights); g_hash_table_iter_next(&next, &name, &weight);) {
        if (*(double *)weight > *ret_weight) {
            *ret_weight = *(double *)weight;
            top = name;
        }
    }
    return top;
}

static void add_cpu(Subject *subject, const Profile *profile, const Pprof__Sample *sample, Verdict verdict,
                    double weight) {
    const struct {
        unsigned bit;
        HeapId id;
        const char *name;
    } traits[] = {
        {TRAIT_COLLECTOR, HEAP_COLLECTOR, ""},
        {TRAIT_COMPILER, HEAP_COMPILER, ""},
        {TRAIT_EXCEPTION, HEAP_EXCEPTIONS, verdict.own ? verdict.own : verdict.blamed},
        {TRAIT_INTERPRETED, HEAP_INTERPRETED, verdict.blamed},
        {TRAIT_KERNEL, HEAP_KERNEL, verdict.blamed},
        {TRAIT_UNNAMED, HEAP_UNNAMED, verdict.module},
    };

    subject->cpu_ns += weight;
    if (!(verdict.bits & (TRAIT_COLLECTOR | TRAIT_COMPILER)))
        heap_add(&subject->heaps[HEAP_CPU], verdict.blamed, weight);
    for (size_t i = 0; i < G_N_ELEMENTS(traits); i++)
        if (verdict.bits & traits[i].bit)
            heap_add(&subject->heaps[traits[i].id], traits[i].name, weight);
}

static void add_alloc(Subject *subject, const Profile *profile, const Pprof__Sample *sample, Verdict verdict,
                      double weight) {
    heap_add(&subject->heaps[HEAP_ALLOC], verdict.blamed, weight);
    heap_add(&subject->heaps[HEAP_CLASSES], profile_label_text(profile, sample, "class"), weight);
}

static void add_lock(Subject *subject, const Profile *profile, const Pprof__Sample *sample, Verdict verdict,
                     double weight) {
    heap_add(&subject->heaps[HEAP_LOCKS], profile_label_text(profile, sample, "class"), weight);
    heap_add(&subject->heaps[HEAP_HOLDERS], profile_label_text(profile, sample, "holder_doing"), weight);
}

static void add_profile(Census *census, const Profile *profile, const char *type,
                        void (*add)(Subject *, const Profile *, const Pprof__Sample *, Verdict, double)) {
    g_autoptr(Traits) traits = profile ? traits_new(profile) : NULL;
    int index = profile ? profile_find_type(profile, type) : -1;

    for (size_t i = 0; index >= 0 && i < profile->message->n_samples; i++) {
        const Pprof__Sample *sample = profile->message->samples[i];
        add(find_subject(census, profile_label_number(profile, sample, "pid"),
                         profile_label_text(profile, sample, "comm")),
            profile, sample, traits_of(traits, sample), (double)sample->values[index]);
    }
}

GPtrArray *subject_list(const Evidence *evidence) {
    Census census = {evidence, g_ptr_array_new_with_free_func(subject_free), TABLE_OF(Subject *)};
    const Profile *cpu = evidence->cpu;
    double samples_a_ns =
        cpu ? margin_count_samples(cpu) / (double)MAX(profile_sum(cpu, profile_find_type(cpu, "cpu")), 1) : 0;

    for (size_t i = 0; i < json_array_size(evidence->memory_events); i++) {
        json_t *event = json_array_get(evidence->memory_events, i);
        Subject *subject = find_subject(&census, sheet_number(event, "pid"), sheet_string(event, "comm"));
        json_array_append(subject->memory_events, event);
    }
    add_profile(&census, evidence->lock, "delay", add_lock);
    add_profile(&census, evidence->alloc, "alloc_space", add_alloc);
    add_profile(&census, cpu, "cpu", add_cpu);
    for (size_t i = 0; i < json_array_size(evidence->jvm_events); i++) {
        json_t *event = json_array_get(evidence->jvm_events, i);
        Subject **subject = table_find(&census.by_pid, (uint32_t)sheet_number(event, "pid"));
        if (subject)
            json_array_append((*subject)->jvm_events, event);
    }
    for (guint i = 0; i < census.subjects->len; i++)
        ((Subject *)census.subjects->pdata[i])->n_samples =
            ((Subject *)census.subjects->pdata[i])->cpu_ns * samples_a_ns;
    table_clear(&census.by_pid, NULL);
    return census.subjects;
}
