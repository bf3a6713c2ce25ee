#include "traits.h"

#include "frame_names.h"
#include "table.h"
#include "tier.h"

enum {
    IS_LIBRARY = 1 << 8
};

/* A stripped libjvm.so leaves only the names of its threads, and JDK 8 only those of its functions. */
static const struct {
    unsigned bit;
    const char *functions;
    const char *threads;
} SIGNS[] = {
    {TRAIT_COLLECTOR,
     "^(GCTaskThread::run|ConcurrentGCThread::run|GangWorker::loop|WorkerThread::run|VM_\\w*(GC|Collect)\\w*::doit|"
     "runtime\\.gc(BgMarkWorker|AssistAlloc)|v8::internal::Heap::CollectGarbage)",
     "^(GC Thread|G1 |ParGC|ZWorker|XWorker|ZDriver|Shenandoah)"},
    {TRAIT_COMPILER, "^CompileBroker::compiler_thread_loop", "^C[12] CompilerThre"},
    {TRAIT_EXCEPTION,
     "^(java\\.lang\\.Throwable\\.(<init>|fillInStackTrace)|__cxa_throw|_Unwind_(RaiseException|Resume))$"},
    {TRAIT_UNNAMED, "^\\[unknown|\\+0x[0-9a-f]+$"},
};

struct Traits {
    const Profile *profile;
    FrameNames *names;
    unsigned *bits; /* by frame */
    GRegex *threads[G_N_ELEMENTS(SIGNS)];
    Table thread_bits; /* by the string of a name */
    GArray *stack;
};

Traits *traits_new(const Profile *profile) {
    Traits traits = {profile, frame_names_new(profile, false), .thread_bits = TABLE_OF(unsigned),
                     .stack = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    const FrameName *frames = (const FrameName *)traits.names->names->data;

    traits.bits = g_new(unsigned, traits.names->names->len + 1);
    for (guint i = 0; i < traits.names->names->len; i++)
        traits.bits[i] = tier_is_library(frames[i].module, frames[i].name) ? IS_LIBRARY : 0;
    for (size_t s = 0; s < G_N_ELEMENTS(SIGNS); s++) {
        g_autoptr(GRegex) functions = g_regex_new(SIGNS[s].functions, G_REGEX_RAW, 0, NULL);
        traits.threads[s] = SIGNS[s].threads ? g_regex_new(SIGNS[s].threads, G_REGEX_RAW, 0, NULL) : NULL;
        for (guint i = 0; i < traits.names->names->len; i++)
            traits.bits[i] |= g_regex_match(functions, frames[i].name, 0, NULL) ? SIGNS[s].bit : 0;
    }
    return g_memdup2(&traits, sizeof traits);
}

void traits_free(Traits *traits) {
    if (!traits)
        return;
    for (size_t s = 0; s < G_N_ELEMENTS(SIGNS); s++)
        g_clear_pointer(&traits->threads[s], g_regex_unref);
    frame_names_free(traits->names);
    table_clear(&traits->thread_bits, NULL);
    g_array_unref(traits->stack);
    g_free(traits->bits);
    g_free(traits);
}

static unsigned judge_thread(Traits *traits, const Pprof__Sample *sample) {
    const Pprof__Label *thread = profile_label(traits->profile, sample, "thread");
    const unsigned *known = thread ? table_find(&traits->thread_bits, thread->text) : &(unsigned){0};
    unsigned bits = 0;

    if (known)
        return *known;
    for (size_t s = 0; s < G_N_ELEMENTS(SIGNS); s++)
        if (traits->threads[s] &&
            g_regex_match(traits->threads[s], profile_text(traits->profile, thread->text), 0, NULL))
            bits |= SIGNS[s].bit;
    return *(unsigned *)table_add(&traits->thread_bits, thread->text) = bits;
}

Verdict traits_of(Traits *traits, const Pprof__Sample *sample) {
    const FrameName *names = (const FrameName *)traits->names->names->data;
    Verdict verdict = {judge_thread(traits, sample), "[unknown]", NULL, ""};

    frame_names_stack(traits->names, sample, traits->stack);
    const uint32_t *frames = (const uint32_t *)traits->stack->data;
    if (!traits->stack->len)
        return verdict;
    verdict.module = profile_module(traits->profile, traits->profile->message->locations[sample->locations[0] - 1]);
    verdict.blamed = names[frames[0]].name;
    Tier tier = tier_of_module(verdict.module);
    verdict.bits |= (traits->bits[frames[0]] & TRAIT_UNNAMED) | (tier == TIER_INTERPRETED) * TRAIT_INTERPRETED |
                    (tier == TIER_KERNEL) * TRAIT_KERNEL;
    for (guint depth = 0; depth < traits->stack->len; depth++) {
        verdict.bits |= traits->bits[frames[depth]] & (TRAIT_COLLECTOR | TRAIT_COMPILER | TRAIT_EXCEPTION);
        if (verdict.own || (traits->bits[frames[depth]] & IS_LIBRARY))
            continue;
        verdict.own = names[frames[depth]].name;
        verdict.blamed = names[frames[depth - (depth > 0)]].name;
    }
    return verdict;
}
