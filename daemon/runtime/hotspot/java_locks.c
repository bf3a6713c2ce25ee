#include "java_locks.h"

#include "java_heap.h"
#include "java_threads.h"

enum {
    OWNER_ANONYMOUS = 1,
    FIRST_OWNER = 3,
    STATUS_BLOCKED = 0x401,
    MAX_LOCK_STACK = 8,
    MAX_WAITING_FRAMES = 24, /* from the system call up to the lock, the kernel's included */
};

struct JavaLocks {
    Jvm *jvm;
    JavaHeap *heap;
    JavaThreads *threads;
};

JavaLocks *java_locks_new(Jvm *jvm) {
    return g_memdup2(&(JavaLocks){jvm, java_heap_new(jvm), java_threads_new(jvm)}, sizeof(JavaLocks));
}

void java_locks_free(JavaLocks *locks) {
    if (!locks)
        return;
    java_heap_free(locks->heap);
    java_threads_free(locks->threads);
    g_free(locks);
}

typedef struct {
    Jvm *jvm;
    uint64_t owner;
    uint64_t object;
} Monitor;

/* Up to JDK 23 an owner is a thread, or a place on its stack. */
static bool is_at_address(void *context, uint64_t thread) {
    const Monitor *monitor = context;
    const Layout *layout = &monitor->jvm->layout;
    VmMemory *memory = &monitor->jvm->memory;

    return thread == monitor->owner || vm_load(memory, thread, layout->thread_stack_top) - monitor->owner <=
                                           vm_load(memory, thread, layout->thread_stack_bytes);
}

static bool has_id(void *context, uint64_t thread) {
    const Monitor *monitor = context;

    return vm_load(&monitor->jvm->memory, thread, monitor->jvm->layout.thread_owner_id) == monitor->owner;
}

static bool has_on_lock_stack(void *context, uint64_t thread) {
    const Monitor *monitor = context;
    const Layout *layout = &monitor->jvm->layout;
    VmMemory *memory = &monitor->jvm->memory;
    uint64_t stack = thread + layout->thread_lock_stack.offset;
    uint64_t slot = stack + layout->lock_stack_base.offset,
             end = thread + vm_load(memory, stack, layout->lock_stack_top);

    for (int i = 0; i < MAX_LOCK_STACK && slot < end; i++, slot += sizeof slot)
        if (vm_load_word(memory, slot) == monitor->object)
            return true;
    return false;
}

static uint64_t find_owner(const JavaLocks *locks, uint64_t address, uint64_t object) {
    const Layout *layout = &locks->jvm->layout;
    Monitor monitor = {locks->jvm, vm_load(&locks->jvm->memory, address, layout->monitor_owner), object};

    if (monitor.owner >= FIRST_OWNER)
        return java_threads_search(locks->threads, layout->thread_owner_id.size_bytes ? has_id : is_at_address,
                                   &monitor);
    if (monitor.owner != OWNER_ANONYMOUS)
        return 0;
    monitor.owner = vm_load(&locks->jvm->memory, address, layout->monitor_stack_locker);
    return java_threads_search(locks->threads, monitor.owner ? is_at_address : has_on_lock_stack, &monitor);
}

/* The virtual thread that it carries, or else its own. */
static uint64_t object_of(const JavaLocks *locks, uint64_t thread) {
    uint64_t mounted = java_heap_root(locks->heap, thread, locks->jvm->layout.thread_mounted);

    return mounted ? mounted : java_heap_root(locks->heap, thread, locks->jvm->layout.thread_object);
}

static char *name_of(const JavaLocks *locks, uint64_t object) {
    return java_heap_text(locks->heap, java_heap_reference(locks->heap, object, FIELD_NAME));
}

/* A thread that has been notified in Object.wait must enter the monitor again. */
static uint64_t find_monitor(const JavaLocks *locks, uint64_t thread) {
    const Layout *layout = &locks->jvm->layout;
    uint64_t monitor = vm_load(&locks->jvm->memory, thread, layout->thread_pending);

    if (monitor || !(monitor = vm_load(&locks->jvm->memory, thread, layout->thread_waiting)))
        return monitor;
    uint64_t object = java_heap_root(locks->heap, thread, layout->thread_object);
    uint64_t holder = java_heap_reference(locks->heap, object, FIELD_STATUS_HOLDER);
    return java_heap_number(locks->heap, holder ? holder : object, FIELD_STATUS, sizeof(int32_t)) == STATUS_BLOCKED
               ? monitor
               : 0;
}

static void read_monitor(const JavaLocks *locks, uint64_t thread, uint64_t monitor, LockWait *wait) {
    uint64_t object = java_heap_root(locks->heap, monitor, locks->jvm->layout.monitor_object);
    uint64_t owner = find_owner(locks, monitor, object);
    const char *class = java_heap_class_name(locks->heap, object);

    /* It has got the monitor, and waits at a safepoint. */
    if (owner == thread)
        return;
    /* The JVM wakes one waiter now and then, only to look again. */
    *wait = (LockWait){g_strdup(class ? class : "[unknown]"), java_threads_number(locks->threads, owner),
                       .is_endless = true};
    wait->holder_name = name_of(locks, object_of(locks, owner));
}

/* Threads also park for conditions, latches, futures and queues, none of which is contention. */
static bool is_lock(const char *class) {
    return g_str_has_prefix(class, "java.util.concurrent.locks.Reentrant") ||
           g_str_has_prefix(class, "java.util.concurrent.Semaphore$") ||
           g_str_equal(class, "java.util.concurrent.locks.StampedLock");
}

static void read_blocker(const JavaLocks *locks, uint64_t thread, bool is_endless, LockWait *wait) {
    JavaHeap *heap = locks->heap;
    uint64_t blocker = java_heap_reference(heap, object_of(locks, thread), FIELD_PARK_BLOCKER);
    uint64_t owner = java_heap_reference(heap, blocker, FIELD_OWNER);
    const char *class = java_heap_class_name(heap, blocker);

    if (!class || (!owner && !is_lock(class)))
        return;
    wait->class = g_strdup(class);
    uint64_t holder = java_heap_number(heap, owner, FIELD_JAVA_THREAD, sizeof holder);
    if (holder == thread)
        return;
    wait->inner_holder = java_threads_number(locks->threads, holder);
    wait->holder_name = name_of(locks, owner);
    wait->is_endless = is_endless;
}

void java_locks_read(JavaLocks *locks, uint32_t inner_tid, bool is_endless, LockWait *wait) {
    uint64_t thread = java_threads_find(locks->threads, inner_tid);
    uint64_t monitor = thread ? find_monitor(locks, thread) : 0;

    if (monitor)
        read_monitor(locks, thread, monitor, wait);
    else if (thread)
        read_blocker(locks, thread, is_endless, wait);
}

bool java_locks_is_on_stack(const Stack *stack) {
    for (uint32_t i = 0; i < MIN(stack->n_frames, MAX_WAITING_FRAMES); i++) {
        for (const Line *line = stack->frames[i]->lines; line < stack->frames[i]->lines + stack->frames[i]->n_lines;
             line++) {
            const char *name = line->function->name;
            if (g_str_has_prefix(name, "java.util.concurrent.locks.Reentrant") ||
                g_str_equal(name, "ObjectMonitor::enter"))
                return true;
        }
    }
    return false;
}

char *java_locks_thread_name(JavaLocks *locks, uint32_t inner_tid) {
    return name_of(locks, java_heap_root(locks->heap, java_threads_find(locks->threads, inner_tid),
                                         locks->jvm->layout.thread_object));
}
