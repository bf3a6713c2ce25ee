#include "java_threads.h"

#include "clock.h"
#include "table.h"

#define LIST_TRUST_NS (60 * NS_PER_SECOND)

enum {
    MAX_THREADS = 1 << 17
};

struct JavaThreads {
    Jvm *jvm;
    GArray *all;
    Table by_number;
    uint64_t version;
    uint64_t read_ns;
    uint64_t last_found;
};

JavaThreads *java_threads_new(Jvm *jvm) {
    return g_memdup2(&(JavaThreads){jvm, g_array_new(FALSE, FALSE, sizeof(uint64_t)), TABLE_OF(uint64_t)},
                     sizeof(JavaThreads));
}

void java_threads_free(JavaThreads *threads) {
    if (!threads)
        return;
    g_array_unref(threads->all);
    table_clear(&threads->by_number, NULL);
    g_free(threads);
}

uint32_t java_threads_number(const JavaThreads *threads, uint64_t thread) {
    Jvm *jvm = threads->jvm;

    return thread
               ? vm_load(&jvm->memory, vm_load(&jvm->memory, thread, jvm->layout.thread_system), jvm->layout.thread_id)
               : 0;
}

/* An array that is replaced at each change or, up to JDK 11, a chain. */
static void read_list(JavaThreads *threads, uint64_t list, uint32_t length) {
    const Layout *layout = &threads->jvm->layout;
    VmMemory *memory = &threads->jvm->memory;
    uint64_t array = vm_load(memory, list, layout->list_threads);

    g_array_set_size(threads->all, 0);
    table_clear(&threads->by_number, NULL);
    for (uint64_t i = 0, thread = 0; i < MIN(length, MAX_THREADS); i++) {
        thread = !layout->thread_next.size_bytes ? vm_load_word(memory, array + i * sizeof thread)
                 : i                             ? vm_load(memory, thread, layout->thread_next)
                                                 : list;
        if (!thread)
            break;
        g_array_append_val(threads->all, thread);
        *(uint64_t *)table_add(&threads->by_number, java_threads_number(threads, thread)) = thread;
    }
}

/* The next list may have the address and the length of an earlier one, so what is in it counts too. */
static void refresh(JavaThreads *threads) {
    const Layout *layout = &threads->jvm->layout;
    VmMemory *memory = &threads->jvm->memory;
    bool is_chain = layout->thread_next.size_bytes;
    uint64_t list = vm_load(memory, 0, layout->thread_list);
    uint32_t length = is_chain ? vm_load(memory, 0, layout->n_threads) : vm_load(memory, list, layout->list_length);
    uint64_t newest =
        is_chain ? list
                 : vm_load_word(memory, vm_load(memory, list, layout->list_threads) + (length - 1) * sizeof list);
    uint64_t version = table_mix(table_mix(list, length), java_threads_number(threads, newest));

    if (version == threads->version && memory->since_ns < threads->read_ns + LIST_TRUST_NS)
        return;
    threads->version = version;
    threads->read_ns = memory->since_ns;
    read_list(threads, list, length);
}

static uint64_t recall(const JavaThreads *threads, uint32_t inner_tid) {
    const uint64_t *thread = table_find(&threads->by_number, inner_tid);

    return thread && java_threads_number(threads, *thread) == inner_tid ? *thread : 0;
}

uint64_t java_threads_find(JavaThreads *threads, uint32_t inner_tid) {
    uint64_t thread = recall(threads, inner_tid);

    if (thread)
        return thread;
    refresh(threads);
    return recall(threads, inner_tid);
}

uint64_t java_threads_search(JavaThreads *threads, bool (*test)(void *context, uint64_t thread), void *context) {
    if (threads->last_found && test(context, threads->last_found))
        return threads->last_found;
    refresh(threads);
    for (guint i = 0; i < threads->all->len; i++)
        if (test(context, g_array_index(threads->all, uint64_t, i)))
            return threads->last_found = g_array_index(threads->all, uint64_t, i);
    return 0;
}
