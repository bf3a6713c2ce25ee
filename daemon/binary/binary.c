#include "binary.h"

#include <errno.h>
#include <pthread.h>

#include "clock.h"
#include "lock.h"

#define RECHECK_NS NS_PER_MS
#define MAX_WAIT_NS (2 * NS_PER_SECOND)

enum {
    MAX_SITES = 3 << 15, /* what fills a table of 4 MB; later ones are worked out every time */
    MAX_FULL_RULES = 3 << 9,
    FRAME_BYTES = 48,
};

struct Binary {
    char *path;
    off_t size_bytes;
    uint64_t modified_ns;
    uint64_t written_ns; /* by the samples' clock */
    Counters *counters;

    GMutex cache_lock;
    Table sites;
    Table full_rules;

    pthread_mutex_t survey_lock;
    _Atomic uint64_t surveying_since_ns; /* 0 while the lock is free */
    uint64_t unchanged_ns;
    atomic_bool is_read;
    Survey *survey; /* set before is_read */
    atomic_size_t memory_bytes;
};

/* A writer can set the time of modification back, but the other one also moves when a file is deleted. */
static uint64_t find_written_ns(const struct stat *status) {
    uint64_t written_ns = clock_to_ns(status->st_nlink ? status->st_ctim : status->st_mtim) - clock_wall_offset_ns();

    return written_ns <= clock_now_ns() ? written_ns : 0;
}

Binary *binary_new(const char *path, const struct stat *status, Counters *counters) {
    Binary *binary = g_new(Binary, 1);

    *binary = (Binary){
        .path = g_strdup(path),
        .size_bytes = status->st_size,
        .modified_ns = clock_to_ns(status->st_mtim),
        .written_ns = find_written_ns(status),
        .counters = counters,
        .sites = TABLE_OF(Site),
        .full_rules = TABLE_OF(FullRule),
        .survey_lock = PTHREAD_MUTEX_INITIALIZER,
        .memory_bytes = sizeof *binary,
    };
    g_mutex_init(&binary->cache_lock);
    return binary;
}

void binary_free(Binary *binary) {
    if (!binary)
        return;
    table_clear(&binary->sites, frame_clear_slot);
    table_clear(&binary->full_rules, NULL);
    survey_free(binary->survey);
    g_mutex_clear(&binary->cache_lock);
    g_free(binary->path);
    g_free(binary);
}

size_t binary_size_bytes(const Binary *binary) {
    return binary->memory_bytes;
}

bool binary_predates(const Binary *binary, uint64_t time_ns) {
    return binary->written_ns <= time_ns;
}

static int begin_survey(Binary *binary, int fd) {
    uint64_t since_ns = binary->surveying_since_ns;
    uint64_t deadline_ns = (since_ns ? since_ns : clock_now_ns()) + MAX_WAIT_NS + clock_wall_offset_ns();
    struct timespec deadline = clock_from_ns(deadline_ns);

    if (pthread_mutex_timedlock(&binary->survey_lock, &deadline))
        return -ETIMEDOUT;
    binary->surveying_since_ns = clock_now_ns();
    if (!binary->is_read) {
        binary->survey = survey_new(fd, binary->path, binary->counters);
        binary->is_read = true;
    }
    return 0;
}

static void end_survey(Binary *binary) {
    if (binary->survey)
        binary->memory_bytes = sizeof *binary + survey_size_bytes(binary->survey) + table_size_bytes(&binary->sites) +
                               table_size_bytes(&binary->full_rules) + (size_t)binary->sites.n_entries * FRAME_BYTES;
    binary->surveying_since_ns = 0;
    pthread_mutex_unlock(&binary->survey_lock);
}

Module *binary_module(Binary *binary, int fd) {
    if (!binary->is_read && begin_survey(binary, fd) == 0)
        end_survey(binary);
    return binary->is_read && binary->survey ? survey_module(binary->survey) : NULL;
}

bool binary_is_damaged(Binary *binary) {
    return binary->is_read && binary->survey && survey_is_damaged(binary->survey);
}

const Table *binary_borrow_sites(Binary *binary) {
    g_mutex_lock(&binary->cache_lock);
    return &binary->sites;
}

void binary_return_sites(Binary *binary) {
    g_mutex_unlock(&binary->cache_lock);
}

static bool find_cached(Binary *binary, uint64_t key, Site *site, FullRule *full) {
    LOCK_SCOPE(&binary->cache_lock);
    const Site *cached = table_find(&binary->sites, key);

    if (!cached)
        return false;
    *site = *cached;
    if (site->rule.kind == RULE_FULL)
        *full = *(const FullRule *)table_find(&binary->full_rules, key);
    return true;
}

static bool cache(Binary *binary, uint64_t key, const Site *site, const FullRule *full) {
    LOCK_SCOPE(&binary->cache_lock);
    bool is_full = site->rule.kind == RULE_FULL;

    if (binary->sites.n_entries >= MAX_SITES || (is_full && binary->full_rules.n_entries >= MAX_FULL_RULES))
        return false;
    *(Site *)table_add(&binary->sites, key) = *site;
    if (is_full)
        *(FullRule *)table_add(&binary->full_rules, key) = *full;
    return true;
}

/* A library can be overwritten in place, and its tables would then describe other code. */
static bool is_unchanged(Binary *binary, int fd) {
    struct stat status;

    if (binary->surveying_since_ns - binary->unchanged_ns < RECHECK_NS)
        return true;
    if (fstat(fd, &status) < 0 || status.st_size != binary->size_bytes ||
        clock_to_ns(status.st_mtim) != binary->modified_ns)
        return false;
    binary->unchanged_ns = binary->surveying_since_ns;
    return true;
}

int binary_site(Binary *binary, const Access *access, uint64_t offset, Arrival arrival, Stack *stack, Site *site,
                FullRule *full) {
    uint64_t key = binary_key(offset, arrival);

    if (binary->is_read && !binary->survey)
        return -ENOEXEC;
    if (find_cached(binary, key, site, full))
        return 0;
    int r = begin_survey(binary, access->fd);
    if (r < 0)
        return r;
    if (binary->survey && !find_cached(binary, key, site, full)) {
        bool is_usable = is_unchanged(binary, access->fd);

        *site = survey_site(binary->survey, is_usable ? access : &(Access){.fd = -1}, offset, arrival, full);
        if (!is_usable || !survey_is_loaded(binary->survey) || !cache(binary, key, site, full))
            stack_hold(stack, site->frame);
    }
    end_survey(binary);
    return binary->survey ? 0 : -ENOEXEC;
}
