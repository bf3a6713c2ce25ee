#include "crew.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "clock.h"
#include "descriptor.h"
#include "lock.h"

#define MAX_UNDRAINED_NS (4 * NS_PER_MS) /* a new process's files must be opened while it lives */
#define MIN_WAKE_INTERVAL_NS NS_PER_MS   /* so that a storm of events is handled in batches */
#define STUCK_NS (1500 * NS_PER_MS)
#define LAGGING_NS (2 * STUCK_NS) /* a lane whose jobs wait this long is as good as stuck, however short each is */

enum {
    MAX_WORKERS = 1024, /* a dead file system holds one for each process that runs from it */
    MAX_WAITING_BYTES = 64 << 20,
    MAX_STUCK_LANE_BYTES = 256 << 10,
};

typedef struct {
    Crew *crew;
    bool is_alive;
    bool was_stuck;
    Job *job;
    uint64_t job_since_ns;
    GQueue lane;
    size_t lane_bytes;
} Worker;

struct Crew {
    CrewOwner owner;
    GMutex *lock;
    GCond progress;
    Counters *counters;
    GQueue jobs;
    size_t waiting_bytes;
    uint64_t n_added;
    uint64_t drained_ns;
    bool is_listening; /* a worker waits for the rings */
    bool is_stopping;
    Worker *spare;
    GCond spare_called;
    unsigned n_flushing;
    unsigned n_slots; /* no worker beyond these is alive */
    unsigned n_workers;
    int wake_fd;
    int timer_fd;
    GThread *watchdog;
    Worker workers[MAX_WORKERS];
};

static Worker *find_worker(const Crew *crew, uint32_t key) {
    for (const Worker *worker = crew->workers; worker < crew->workers + crew->n_slots; worker++)
        if (worker->job && worker->job->key == key)
            return (Worker *)worker;
    return NULL;
}

static bool is_stuck(const Worker *worker) {
    const Job *job = worker->job;
    uint64_t now_ns = clock_now_ns();

    return job && (now_ns - worker->job_since_ns > STUCK_NS || (job->laned_ns && now_ns - job->laned_ns > LAGGING_NS));
}

bool crew_is_busy_with(const Crew *crew, uint32_t key) {
    return find_worker(crew, key);
}

bool crew_is_stuck_with(const Crew *crew, uint32_t key) {
    const Worker *worker = find_worker(crew, key);

    return worker && is_stuck(worker);
}

bool crew_is_full(const Crew *crew, uint32_t key) {
    const Worker *worker = find_worker(crew, key);

    /* Lanes leave half of the room to the keys that keep up. */
    return crew->waiting_bytes > MAX_WAITING_BYTES ||
           (worker && worker->lane_bytes > MAX_STUCK_LANE_BYTES &&
            (crew->waiting_bytes > MAX_WAITING_BYTES / 2 || is_stuck(worker)));
}

void crew_add(Crew *crew, Job *job) {
    job->link = (GList){.data = job};
    job->serial = crew->n_added++;
    crew->waiting_bytes += job->size_bytes;
    g_queue_push_tail_link(&crew->jobs, &job->link);
}

static void drain(Crew *crew) {
    crew->owner.drain(crew->owner.context);
    crew->drained_ns = clock_now_ns();
}

static void set_watchdog(const Crew *crew, uint64_t delay_ns) {
    timerfd_settime(crew->timer_fd, 0, &(struct itimerspec){.it_value = clock_from_ns(delay_ns)}, NULL);
}

static Job *next_job(Worker *worker) {
    Crew *crew = worker->crew;
    GList *link = g_queue_pop_head_link(&worker->lane);

    if (link) {
        worker->lane_bytes -= ((Job *)link)->size_bytes;
        return (Job *)link;
    }
    while ((link = g_queue_pop_head_link(&crew->jobs))) {
        Worker *other = find_worker(crew, ((Job *)link)->key);

        if (!other)
            break;
        ((Job *)link)->laned_ns = clock_now_ns();
        g_queue_push_tail_link(&other->lane, link);
        other->lane_bytes += ((Job *)link)->size_bytes;
    }
    return (Job *)link;
}

static void listen_to_rings(Crew *crew) {
    struct pollfd sources[] = {{crew->wake_fd, POLLIN, 0}, {crew->owner.fd, POLLIN, 0}};
    struct timespec max_wait = clock_from_ns(crew->owner.patience_ns(crew->owner.context));
    uint64_t earliest_ns = crew->drained_ns + MIN_WAKE_INTERVAL_NS;
    eventfd_t ignored;

    crew->is_listening = true;
    set_watchdog(crew, 0);
    g_mutex_unlock(crew->lock);
    ppoll(sources, G_N_ELEMENTS(sources), &max_wait, NULL);
    if (sources[0].revents) {
        eventfd_read(crew->wake_fd, &ignored);
    } else if (sources[1].revents && clock_now_ns() < earliest_ns) {
        struct timespec earliest = clock_from_ns(earliest_ns);

        clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &earliest, NULL);
    }
    g_mutex_lock(crew->lock);
    crew->is_listening = false;
    drain(crew);
    if (crew->jobs.length)
        set_watchdog(crew, MAX_UNDRAINED_NS);
}

/* On a busy machine, a worker that has lost its CPU often looks held up, and a new thread costs several samples. */
static bool stand_by(Worker *worker) {
    Crew *crew = worker->crew;

    if (crew->spare)
        return false;
    crew->spare = worker;
    while (crew->spare == worker && !crew->is_stopping)
        g_cond_wait(&crew->spare_called, crew->lock);
    return true;
}

static void *work(void *data) {
    Worker *worker = data;
    Crew *crew = worker->crew;
    void *scratch = crew->owner.new_scratch();

    g_mutex_lock(crew->lock);
    while (!crew->is_stopping) {
        Job *job = next_job(worker);
        bool is_idle = !job;

        if (job) {
            worker->job = job;
            worker->job_since_ns = clock_now_ns();
            if (!crew->is_listening && worker->job_since_ns - crew->drained_ns > MAX_UNDRAINED_NS / 2)
                drain(crew);
            crew->owner.run(crew->owner.context, job, scratch);
            crew->waiting_bytes -= job->size_bytes;
            worker->was_stuck &= worker->lane.length > 0;
            crew->owner.free_job(crew->owner.context, g_steal_pointer(&worker->job));
        }
        if (crew->n_flushing && is_idle)
            g_cond_broadcast(&crew->progress);
        if (is_idle && !crew->is_listening)
            listen_to_rings(crew);
        else if (is_idle && !stand_by(worker))
            break;
    }
    crew->owner.free_scratch(scratch);
    worker->is_alive = false;
    crew->n_workers--;
    while (crew->n_slots && !crew->workers[crew->n_slots - 1].is_alive)
        crew->n_slots--;
    g_cond_broadcast(&crew->progress);
    g_mutex_unlock(crew->lock);
    return NULL;
}

static bool start_worker(Crew *crew) {
    unsigned slot = 0;

    if (g_steal_pointer(&crew->spare)) {
        g_cond_broadcast(&crew->spare_called);
        return true;
    }
    while (slot < MAX_WORKERS && crew->workers[slot].is_alive)
        slot++;
    GThread *thread = slot < MAX_WORKERS ? g_thread_try_new("worker", work, &crew->workers[slot], NULL) : NULL;
    if (!thread)
        return false;
    g_thread_unref(thread);
    crew->workers[slot].is_alive = true;
    crew->n_slots = MAX(crew->n_slots, slot + 1);
    crew->n_workers++;
    return true;
}

static bool are_all_held_up(const Crew *crew) {
    uint64_t now_ns = clock_now_ns();

    for (const Worker *worker = crew->workers; worker < crew->workers + crew->n_slots; worker++)
        if (worker->is_alive && worker != crew->spare &&
            (!worker->job || now_ns - worker->job_since_ns < MAX_UNDRAINED_NS / 2))
            return false;
    return true;
}

static void *watch(void *data) {
    Crew *crew = data;

    for (uint64_t n_expired; read(crew->timer_fd, &n_expired, sizeof n_expired) > 0 || errno == EINTR;) {
        LOCK_SCOPE(crew->lock);

        if (crew->is_stopping)
            break;
        if (crew->is_listening)
            continue;
        if (are_all_held_up(crew) && !start_worker(crew))
            drain(crew);
        set_watchdog(crew, MAX_UNDRAINED_NS);
    }
    return NULL;
}

Crew *crew_new(CrewOwner owner, GMutex *lock, Counters *counters) {
    Crew *crew = g_new0(Crew, 1);

    crew->owner = owner;
    crew->lock = lock;
    crew->counters = counters;
    crew->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    crew->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    for (int i = 0; i < MAX_WORKERS; i++)
        crew->workers[i].crew = crew;
    crew->watchdog = g_thread_new("watchdog", watch, crew);
    start_worker(crew);
    return crew;
}

static void wait_for_progress(Crew *crew) {
    g_cond_wait_until(&crew->progress, crew->lock, g_get_monotonic_time() + 50 * G_TIME_SPAN_MILLISECOND);
}

/* Whether a job from before `serial` is yet to be done, stuck ones apart. */
static bool is_pending(Crew *crew, uint64_t serial, uint32_t *stuck_key) {
    const Job *first = g_queue_peek_head(&crew->jobs);
    bool has_free_worker = crew->n_workers < MAX_WORKERS;

    for (Worker *worker = crew->workers; worker < crew->workers + crew->n_slots; worker++) {
        has_free_worker |= !is_stuck(worker);
        if (!worker->job || worker->job->serial >= serial)
            continue;
        if (!is_stuck(worker))
            return true;
        *stuck_key = worker->job->key;
        counters_add(crew->counters, COUNTER_STALLS, !worker->was_stuck);
        worker->was_stuck = true;
    }
    return first && first->serial < serial && has_free_worker;
}

void crew_wake(Crew *crew) {
    eventfd_write(crew->wake_fd, 1);
}

uint32_t crew_flush(Crew *crew) {
    uint32_t stuck_key = 0;

    drain(crew);
    uint64_t serial = crew->n_added;
    crew_wake(crew);
    crew->n_flushing++;
    while (is_pending(crew, serial, &stuck_key))
        wait_for_progress(crew);
    crew->n_flushing--;
    return stuck_key;
}

static void free_jobs(const Crew *crew, GQueue *jobs) {
    for (GList *link; (link = g_queue_pop_head_link(jobs));)
        crew->owner.free_job(crew->owner.context, (Job *)link);
}

bool crew_free(Crew *crew) {
    uint64_t deadline_ns = clock_now_ns() + STUCK_NS;

    g_mutex_lock(crew->lock);
    crew->is_stopping = true;
    g_cond_broadcast(&crew->spare_called);
    eventfd_write(crew->wake_fd, 1);
    while (crew->n_workers && clock_now_ns() < deadline_ns)
        wait_for_progress(crew);
    bool is_idle = !crew->n_workers;
    g_mutex_unlock(crew->lock);
    if (!is_idle)
        return false;
    set_watchdog(crew, 1);
    g_thread_join(crew->watchdog);
    free_jobs(crew, &crew->jobs);
    for (int i = 0; i < MAX_WORKERS; i++)
        free_jobs(crew, &crew->workers[i].lane);
    close(crew->wake_fd);
    close(crew->timer_fd);
    g_free(crew);
    return true;
}
