#include "thread_dump.h"

#include <errno.h>

#include "amount.h"
#include "message.h"
#include "sorted.h"
#include "text.h"
#include "tier.h"

enum {
    MAX_LISTED = 8 /* threads of a group */
};

static json_t *describe_stack(const Wire__Stack *stack) {
    json_t *frames = json_array();

    for (Wire__Frame **frame = stack->frames; frame < stack->frames + stack->n_frames; frame++)
        json_array_append_new(frames, json_pack("{so so si so}", "name", sheet_text((*frame)->name), "file",
                                                sheet_text((*frame)->file), "line", (*frame)->line, "module",
                                                sheet_text((*frame)->module)));
    return frames;
}

static json_t *describe_thread(const Wire__Thread *thread, GHashTable *by_tid) {
    const Wire__Thread *holder = g_hash_table_lookup(by_tid, GUINT_TO_POINTER(thread->holder_tid));
    const char *holder_name = *thread->holder_name ? thread->holder_name : holder ? holder->name : NULL;
    json_t *object =
        json_pack("{si so so sI so}", "tid", thread->tid, "name", sheet_text(thread->name), "state",
                  sheet_text(thread->state), "cpu_ns", (json_int_t)thread->cpu_ns, "cpu_percent",
                  sheet_percent((double)MIN(thread->recent_cpu_ns, thread->recent_ns), (double)thread->recent_ns));

    if (*thread->lock_class)
        json_object_set_new(object, "lock",
                            json_pack("{so so? so?}", "class", sheet_text(thread->lock_class), "holder",
                                      holder_name ? sheet_text(holder_name) : NULL, "holder_tid",
                                      thread->holder_tid ? json_integer(thread->holder_tid) : NULL));
    return object;
}

static int urgency_of(const Wire__Thread *thread) {
    return g_str_has_prefix(thread->state, "runn") ? 3
           : *thread->lock_class                   ? 2
                                                   : !g_str_equal(thread->state, "sleeping");
}

static int compare_threads(const void *a, const void *b) {
    const Wire__Thread *first = *(Wire__Thread *const *)a, *second = *(Wire__Thread *const *)b;

    return 4 * SORTED_COMPARE(urgency_of(second), urgency_of(first)) +
           2 * SORTED_COMPARE(second->recent_cpu_ns, first->recent_cpu_ns) + SORTED_COMPARE(first->tid, second->tid);
}

static json_t *describe_groups(const Wire__Threads *dump, GHashTable *by_tid) {
    g_autofree json_t **members = g_new0(json_t *, dump->n_stacks);
    json_t *groups = json_array();

    for (Wire__Thread **thread = dump->threads; thread < dump->threads + dump->n_threads; thread++) {
        uint32_t stack = (*thread)->stack;
        if (!members[stack])
            json_array_append_new(groups, json_pack("{so so}", "threads", members[stack] = json_array(), "stack",
                                                    describe_stack(dump->stacks[stack])));
        json_array_append_new(members[stack], describe_thread(*thread, by_tid));
    }
    return groups;
}

static json_t *describe_deadlock(const Wire__Threads *dump, const Wire__Deadlock *deadlock, GHashTable *by_tid) {
    json_t *cycle = json_array();

    for (size_t i = 0; i < deadlock->n_tids; i++) {
        const Wire__Thread *thread = g_hash_table_lookup(by_tid, GUINT_TO_POINTER(deadlock->tids[i]));
        if (!thread)
            continue;
        json_t *member = describe_thread(thread, by_tid);
        json_object_set_new(member, "stack", describe_stack(dump->stacks[thread->stack]));
        json_array_append_new(cycle, member);
    }
    return cycle;
}

int thread_dump_fetch(Link *link, uint32_t pid, json_t **ret) {
    g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);
    g_autoptr(Wire__Response) response = NULL;
    Wire__ThreadsQuery query = WIRE__THREADS_QUERY__INIT;

    query.pid = pid;
    int r = link_ask(link, REQUEST(THREADS, threads, &query), WIRE__RESPONSE__BODY_THREADS, &response);
    if (r < 0)
        return r;
    const Wire__Threads *dump = response->threads;
    for (size_t i = 0; i < dump->n_threads; i++) {
        if (dump->threads[i]->stack >= dump->n_stacks)
            return message_fail(-EPROTO, "the daemon's answer refers to a stack that it does not have");
        g_hash_table_insert(by_tid, GUINT_TO_POINTER(dump->threads[i]->tid), dump->threads[i]);
    }
    if (dump->n_threads)
        qsort(dump->threads, dump->n_threads, sizeof(Wire__Thread *), compare_threads);
    json_t *deadlocks = json_array();
    for (size_t i = 0; i < dump->n_deadlocks; i++)
        json_array_append_new(deadlocks, describe_deadlock(dump, dump->deadlocks[i], by_tid));
    *ret = json_pack("{si so sI so so}", "pid", pid, "comm", sheet_text(dump->comm), "thread_count",
                     (json_int_t)dump->n_threads, "deadlocks", deadlocks, "groups", describe_groups(dump, by_tid));
    return 0;
}

static void append_lock(GString *text, const json_t *lock) {
    const char *holder = sheet_string(lock, "holder");

    g_string_append_printf(text, "waits for %s, held by %s", sheet_string(lock, "class"),
                           *holder ? holder : "an unknown thread");
    if (sheet_number(lock, "holder_tid"))
        g_string_append_printf(text, " (%lld)", sheet_number(lock, "holder_tid"));
}

char *thread_dump_format_wait(const json_t *thread) {
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%s (%lld) ", sheet_string(thread, "name"), sheet_number(thread, "tid"));
    append_lock(text, json_object_get(thread, "lock"));
    return g_string_free(text, FALSE);
}

static void print_stack(const json_t *stack, bool with_kernel) {
    for (size_t i = 0; i < json_array_size(stack); i++) {
        const json_t *frame = json_array_get(stack, i);
        const char *module = sheet_string(frame, "module");
        g_autofree char *place = sheet_number(frame, "line") ? g_strdup_printf("%s:%lld", sheet_string(frame, "file"),
                                                                               sheet_number(frame, "line"))
                                                             : g_strdup(module);
        /* A thread of the kernel's own has no other frames. */
        if (with_kernel || tier_of_module(module) != TIER_KERNEL ||
            tier_of_module(sheet_string(json_array_get(stack, json_array_size(stack) - 1), "module")) == TIER_KERNEL)
            sheet_print_line("    %s  %s", sheet_string(frame, "name"), place);
    }
}

static void print_thread(const json_t *thread) {
    g_autofree char *cpu = amount_format(sheet_number(thread, "cpu_ns"), "nanoseconds");
    g_autoptr(GString) state = g_string_new(NULL);

    if (json_object_get(thread, "lock"))
        append_lock(state, json_object_get(thread, "lock"));
    else
        g_string_append(state, sheet_string(thread, "state"));
    sheet_print_line("%s (%lld): %s; %.0f%% CPU, %s in all", sheet_string(thread, "name"), sheet_number(thread, "tid"),
                     state->str, json_real_value(json_object_get(thread, "cpu_percent")), cpu);
}

static void print_deadlock(const json_t *cycle, bool with_kernel) {
    printf("\nDEADLOCK of %zu thread%s\n", json_array_size(cycle), json_array_size(cycle) == 1 ? "" : "s");
    for (size_t i = 0; i < json_array_size(cycle); i++) {
        g_autofree char *wait = thread_dump_format_wait(json_array_get(cycle, i));
        sheet_print_line("%s", wait);
        print_stack(json_object_get(json_array_get(cycle, i), "stack"), with_kernel);
    }
}

void thread_dump_print(const json_t *report, bool with_kernel) {
    const json_t *groups = json_object_get(report, "groups"), *deadlocks = json_object_get(report, "deadlocks");

    sheet_print_line("%s (%lld): %lld threads with %zu stacks, and %zu deadlocks", sheet_string(report, "comm"),
                     sheet_number(report, "pid"), sheet_number(report, "thread_count"), json_array_size(groups),
                     json_array_size(deadlocks));
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *threads = json_object_get(json_array_get(groups, i), "threads");
        putchar('\n');
        for (size_t t = 0; t < MIN(json_array_size(threads), MAX_LISTED); t++)
            print_thread(json_array_get(threads, t));
        if (json_array_size(threads) > MAX_LISTED)
            printf("and %zu more, which --json lists\n", json_array_size(threads) - MAX_LISTED);
        print_stack(json_object_get(json_array_get(groups, i), "stack"), with_kernel);
    }
    /* Last, where a terminal still shows them. */
    for (size_t i = 0; i < json_array_size(deadlocks); i++)
        print_deadlock(json_array_get(deadlocks, i), with_kernel);
}
