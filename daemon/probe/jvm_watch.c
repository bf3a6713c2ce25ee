#include "jvm_watch.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>

#include "clock.h"
#include "descriptor.h"
#include "headroom.h"
#include "java_probes.h"
#include "jvm_meter.h"
#include "lock.h"

enum {
    CALM_MS = 1000,
    COLLECTING_MS = 200, /* the counters tell apart only pauses that fall into different readings */
    FIRST_RETRY_MS = 1,
    LAST_RETRY_MS = 4096,
    PATIENCE_MS = 1500,
};

static const char NOT_READY[] = "no allocation samples: its JVM cannot be read";
static const char UNWATCHED[] =
    "no allocation samples and no timeline: the daemon was watching 1,024 other JVMs, or had "
    "no descriptor or thread left (restart it when there are fewer)";
static const char SWITCHED_OFF[] = "no allocation samples: they are switched off (set `jvm.alloc = on`)";

typedef struct {
    JvmWatches *watches;
    pid_t pid;
    uint16_t index;
    int pidfd;
    bool is_settled;
    const char *obstacle;
    Origin *origin;
    Origin *settled_origin; /* for other threads */
} Watch;

struct JvmWatches {
    WatchTools tools;
    int stop_fd;
    GHashTable *by_pid;
    GHashTable *unwatched; /* by PID, when each was refused */
    atomic_bool is_probing;
    GMutex lock;
    GCond changed;
    bool is_taken[MAX_JVMS];
};

JvmWatches *jvm_watches_new(WatchTools tools) {
    JvmWatches *watches = g_new(JvmWatches, 1);

    *watches = (JvmWatches){tools, eventfd(0, EFD_CLOEXEC), g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return watches;
}

static bool wait_for_change(JvmWatches *watches, gint64 start_us) {
    return g_cond_wait_until(&watches->changed, &watches->lock, start_us + PATIENCE_MS * G_TIME_SPAN_MILLISECOND);
}

bool jvm_watches_free(JvmWatches *watches) {
    if (!watches)
        return true;
    eventfd_write(watches->stop_fd, 1);
    g_mutex_lock(&watches->lock);
    for (gint64 start_us = g_get_monotonic_time();
         g_hash_table_size(watches->by_pid) && wait_for_change(watches, start_us);)
        continue;
    bool is_idle = !g_hash_table_size(watches->by_pid);
    g_mutex_unlock(&watches->lock);
    if (!is_idle)
        return false;
    close(watches->stop_fd);
    g_hash_table_unref(watches->by_pid);
    g_hash_table_unref(watches->unwatched);
    g_free(watches);
    return true;
}

void jvm_watches_set_probing(JvmWatches *watches, bool is_on) {
    watches->is_probing = is_on;
}

/* False if the process has ended meanwhile, or the daemon is ending. */
static bool pause_ms(const Watch *watch, int duration_ms) {
    return poll((struct pollfd[]){{watch->pidfd, POLLIN, 0}, {watch->watches->stop_fd, POLLIN, 0}}, 2, duration_ms) <=
           0;
}

static void settle(Watch *watch, const char *obstacle) {
    LOCK_SCOPE(&watch->watches->lock);

    if (!watch->is_settled)
        g_cond_broadcast(&watch->watches->changed);
    watch->is_settled = true;
    watch->obstacle = obstacle;
    origin_unref(watch->settled_origin);
    watch->settled_origin = watch->origin ? origin_ref(watch->origin) : NULL;
}

static Jvm *open_jvm(const Watch *watch, Process *process) {
    const char *lacking;
    Jvm *jvm;

    for (int retry_ms = FIRST_RETRY_MS;; retry_ms *= 2) {
        while (!headroom_is_enough())
            if (!pause_ms(watch, CALM_MS))
                return NULL;
        process->next_read_ns = 0;
        if (process_identify(process) && process_refresh(process) && jvm_open(process, &jvm, &lacking) >= 0)
            return jvm;
        if (retry_ms > LAST_RETRY_MS || !pause_ms(watch, retry_ms))
            return NULL;
    }
}

static void note_reading(void *context, const char *name, Sample sample) {
    Watch *watch = context;

    timeline_add(watch->watches->tools.timeline, KIND_JVM, name, sample, watch->origin);
}

static void follow(Watch *watch, Jvm *jvm) {
    const WatchTools *tools = &watch->watches->tools;
    JavaProbes *probes = java_probes_new(tools->uprobes, jvm, watch->index);
    JvmMeter *meter = jvm_meter_new(jvm, note_reading, watch);
    bool is_admitted = false;

    for (int calm_ms = CALM_MS, wait_ms = 0; !watch->is_settled || pause_ms(watch, wait_ms); calm_ms += wait_ms) {
        if (calm_ms >= CALM_MS) {
            calm_ms = 0;
            is_admitted = census_inspect(tools->census, watch->pid, &watch->origin) >= 0;
            settle(watch, java_probes_tend(probes, is_admitted && watch->watches->is_probing,
                                           is_admitted ? watch->origin->owner.uid : NO_ID));
        }
        wait_ms = is_admitted && jvm_meter_read(meter) ? COLLECTING_MS : CALM_MS;
    }
    jvm_meter_free(meter);
    java_probes_free(probes);
}

static void *run_watch(void *data) {
    g_autofree Watch *watch = data;
    JvmWatches *watches = watch->watches;
    Process *process = process_new(watch->pid, watches->tools.catalog, watches->tools.counters);
    g_autoptr(Jvm) jvm = open_jvm(watch, process);

    if (jvm)
        follow(watch, jvm);
    process_free(process);
    g_clear_pointer(&watch->origin, origin_unref);
    settle(watch, NOT_READY);
    while (pause_ms(watch, -1))
        continue;

    LOCK_SCOPE(&watches->lock);
    g_hash_table_remove(watches->by_pid, GINT_TO_POINTER(watch->pid));
    watches->is_taken[watch->index] = false;
    close(watch->pidfd);
    g_cond_broadcast(&watches->changed);
    return NULL;
}

static bool start_watch(JvmWatches *watches, pid_t pid) {
    const bool *free_index = memchr(watches->is_taken, false, sizeof watches->is_taken);

    if (!free_index)
        return false;
    scoped_fd pidfd = pidfd_open(pid, 0);
    g_autofree Watch *watch = g_memdup2(&(Watch){watches, pid, free_index - watches->is_taken, pidfd}, sizeof(Watch));
    GThread *thread = pidfd < 0 ? NULL : g_thread_try_new("jvm", run_watch, watch, NULL);
    if (!thread)
        return false;
    g_thread_unref(thread);
    pidfd = -1;
    watches->is_taken[watch->index] = true;
    g_hash_table_insert(watches->by_pid, GINT_TO_POINTER(pid), g_steal_pointer(&watch));
    return true;
}

static gboolean has_ended(void *pid, void *refused_ns, void *unused) {
    return kill(GPOINTER_TO_INT(pid), 0) < 0 && errno == ESRCH;
}

void jvm_watches_add(JvmWatches *watches, pid_t pid) {
    LOCK_SCOPE(&watches->lock);

    g_hash_table_remove(watches->unwatched, GINT_TO_POINTER(pid));
    if (g_hash_table_contains(watches->by_pid, GINT_TO_POINTER(pid)) || start_watch(watches, pid))
        return;
    g_hash_table_insert(watches->unwatched, GINT_TO_POINTER(pid), GSIZE_TO_POINTER(clock_read_ns(CLOCK_BOOTTIME)));
    g_hash_table_foreach_remove(watches->unwatched, has_ended, NULL);
}

/* A process that started after the refusal only has the same PID. */
static bool is_unwatched(JvmWatches *watches, pid_t pid) {
    Identity identity = {pid, pid};

    g_mutex_lock(&watches->lock);
    uint64_t refused_ns = GPOINTER_TO_SIZE(g_hash_table_lookup(watches->unwatched, GINT_TO_POINTER(pid)));
    g_mutex_unlock(&watches->lock);
    return refused_ns && identity_read(&identity) && identity.start_time_ns <= refused_ns;
}

const char *jvm_watches_obstacle(JvmWatches *watches, pid_t pid, bool may_wait) {
    if (is_unwatched(watches, pid))
        return UNWATCHED;
    LOCK_SCOPE(&watches->lock);
    const Watch *watch;

    for (gint64 start_us = g_get_monotonic_time();
         (watch = g_hash_table_lookup(watches->by_pid, GINT_TO_POINTER(pid))) && !watch->is_settled && may_wait;)
        may_wait = wait_for_change(watches, start_us);
    return !watch ? NULL : watches->is_probing ? watch->obstacle : SWITCHED_OFF;
}

char *jvm_watches_find_obstacle(JvmWatches *watches, const Selector *selector) {
    LOCK_SCOPE(&watches->lock);
    g_autoptr(GList) all = g_hash_table_get_values(watches->by_pid);
    const Watch *first = NULL;
    unsigned n_others = 0;

    for (const GList *link = all; link; link = link->next) {
        const Watch *watch = link->data;
        if (!watch->obstacle || !watch->settled_origin || !selector_matches(selector, watch->settled_origin))
            continue;
        n_others += first != NULL;
        first = first ? first : watch;
    }
    return first ? g_strdup_printf("process %d has %s%s", first->pid, first->obstacle,
                                   n_others ? "; `profctl ps` shows further JVMs that have none" : "")
                 : NULL;
}
