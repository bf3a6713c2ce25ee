/*
 * GLib makes its locks of futexes and atomics, in code that ThreadSanitizer does not see. So the linker sends each call
 * that orders threads through here, where the sanitizer is told of it. Run with G_SLICE=always-malloc, or
 * GLib passes memory from thread to thread unseen.
 */
#include <glib.h>
#include <pthread.h>
#include <sanitizer/tsan_interface.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

/* CMake reads this list. */
WRAP(g_mutex_lock);
WRAP(g_mutex_unlock);
WRAP(g_cond_wait);
WRAP(g_cond_wait_until);
WRAP(g_async_queue_push);
WRAP(g_async_queue_pop);
WRAP(g_thread_pool_new);
WRAP(g_thread_pool_push);
WRAP(g_thread_pool_free);
WRAP(g_intern_string);
WRAP(g_atomic_rc_box_release_full);

static void note_locked(GMutex *mutex) {
    __tsan_mutex_pre_lock(mutex, 0);
    __tsan_mutex_post_lock(mutex, 0, 0);
}

static void note_unlocked(GMutex *mutex) {
    __tsan_mutex_pre_unlock(mutex, 0);
    __tsan_mutex_post_unlock(mutex, 0);
}

void __wrap_g_mutex_lock(GMutex *mutex) {
    __real_g_mutex_lock(mutex);
    note_locked(mutex);
}

void __wrap_g_mutex_unlock(GMutex *mutex) {
    note_unlocked(mutex);
    __real_g_mutex_unlock(mutex);
}

void __wrap_g_cond_wait(GCond *cond, GMutex *mutex) {
    note_unlocked(mutex);
    __real_g_cond_wait(cond, mutex);
    note_locked(mutex);
}

gboolean __wrap_g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time) {
    note_unlocked(mutex);
    gboolean is_signalled = __real_g_cond_wait_until(cond, mutex, end_time);
    note_locked(mutex);
    return is_signalled;
}

void __wrap_g_async_queue_push(GAsyncQueue *queue, void *data) {
    __tsan_release(queue);
    __real_g_async_queue_push(queue, data);
}

void *__wrap_g_async_queue_pop(GAsyncQueue *queue) {
    void *data = __real_g_async_queue_pop(queue);

    __tsan_acquire(queue);
    return data;
}

static _Atomic GFunc do_task; /* there is only one pool */

static void acquire_and_do(void *task, void *context) {
    __tsan_acquire(task);
    do_task(task, context);
    __tsan_release((void *)&do_task);
}

GThreadPool *__wrap_g_thread_pool_new(GFunc function, void *context, int n_threads, gboolean is_own, GError **error) {
    do_task = function;
    return __real_g_thread_pool_new(acquire_and_do, context, n_threads, is_own, error);
}

gboolean __wrap_g_thread_pool_push(GThreadPool *pool, void *task, GError **error) {
    __tsan_release(task);
    return __real_g_thread_pool_push(pool, task, error);
}

void __wrap_g_thread_pool_free(GThreadPool *pool, gboolean drops_tasks, gboolean waits) {
    __real_g_thread_pool_free(pool, drops_tasks, waits);
    __tsan_acquire((void *)&do_task);
}

const char *__wrap_g_intern_string(const char *text) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    const char *interned = __real_g_intern_string(text);
    pthread_mutex_unlock(&lock);
    return interned;
}

static _Thread_local GDestroyNotify clear_box;

static void acquire_and_clear(void *box) {
    __tsan_acquire(box);
    if (clear_box)
        clear_box(box);
}

void __wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear) {
    __tsan_release(box);
    clear_box = clear;
    __real_g_atomic_rc_box_release_full(box, acquire_and_clear);
}

const char *__tsan_default_suppressions(void);

/* The links of GLib's own queues, and settings of a single word that BPF reads at any time too. */
const char *__tsan_default_suppressions(void) {
    return "race:g_queue_pop_tail\n"
           "race:lookout_stack_limit_bytes\n"
           "race:gate_has_rules\n";
}
// NOLINTEND(bugprone-reserved-identifier)
