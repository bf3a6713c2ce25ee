#include "native_lock.h"

#include <fcntl.h>
#include <linux/futex.h>

#include "syscalls_x86_64.h"
#include "tier.h"

#define MUTEX "pthread_mutex_t"
#define RWLOCK "pthread_rwlock_t"

enum {
    CONTENDED = 2,     /* the futex of a plain mutex that has waiters */
    KIND_BITS = 0x3f3, /* that a mutex's kind can have: its type, robustness, priority protocol, sharing and elision */
    WRITER_OFFSET = 24,
    NAMING_FRAMES = 5, /* musl's mutex is the deepest */
};

/* The start of glibc's. */
typedef struct {
    uint32_t futex, count, owner, n_users, kind;
} Mutex;

static const struct {
    const char *pattern;
    const char *class;
} WAITERS[] = {
    {"*pthread_mutex_*lock*", MUTEX},
    {"*pthread_rwlock_*lock*", RWLOCK},
    {"*lll_lock_wait_private", "libc's own lock"},
    {"std::sys*::Mutex::lock_contended", "std::sync::Mutex"},
    {"std::sys*::RwLock::*_contended", "std::sync::RwLock"},
};

static int futex_command(const Glance *glance) {
    return (int)syscall_argument(glance, 1) & FUTEX_CMD_MASK;
}

static bool is_file_lock(const Glance *glance) {
    int command = (int)syscall_argument(glance, 1);

    return syscall_kind(glance) == SYSCALL_FLOCK ||
           (syscall_kind(glance) == SYSCALL_FCNTL && (command == F_SETLKW || command == F_OFD_SETLKW));
}

bool native_lock_is_possible(const Glance *glance) {
    return glance->look.state == TASK_ASLEEP && (syscall_kind(glance) == SYSCALL_FUTEX || is_file_lock(glance));
}

bool native_lock_is_endless(const Glance *glance) {
    return !syscall_argument(glance, 3);
}

void native_lock_read(const Glance *glance, Process *process, const Roster *roster, LockWait *wait) {
    uint32_t expected = syscall_argument(glance, 2);
    bool inherits = futex_command(glance) == FUTEX_LOCK_PI || futex_command(glance) == FUTEX_LOCK_PI2;
    /* These keep their holder in the futex itself, as do all of musl's that check for errors. */
    bool has_holder = inherits || (expected & FUTEX_WAITERS);
    Mutex mutex;

    if (is_file_lock(glance)) {
        wait->class = g_strdup("file lock");
        return;
    }
    if ((!has_holder && expected != CONTENDED) ||
        process_read(process, syscall_argument(glance, 0), &mutex, sizeof mutex) != sizeof mutex)
        return;
    uint32_t holder = has_holder ? mutex.futex & FUTEX_TID_MASK : mutex.owner;
    bool is_known = roster_find_inner(roster, holder) &&
                    (has_holder || (mutex.futex <= CONTENDED && mutex.n_users && !(mutex.kind & ~KIND_BITS)));
    if (is_known || inherits)
        *wait = (LockWait){g_strdup(MUTEX), is_known ? holder : 0, .is_endless = native_lock_is_endless(glance)};
}

static const char *find_class(const Stack *stack) {
    for (uint32_t i = 0, n_left = NAMING_FRAMES; i < stack->n_frames && n_left; i++) {
        const Frame *frame = stack->frames[i];
        n_left -= tier_of_module(frame->module->path) != TIER_KERNEL;
        for (size_t w = 0; frame->module->has_offsets && w < G_N_ELEMENTS(WAITERS); w++)
            if (g_pattern_match_simple(WAITERS[w].pattern, frame->lines[0].function->name))
                return WAITERS[w].class;
    }
    return NULL;
}

void native_lock_name(const Glance *glance, Process *process, const Roster *roster, const Stack *stack,
                      LockWait *wait) {
    /* glibc's readers and writers wait on the third and the fourth word. */
    uint64_t rwlock = syscall_argument(glance, 0) / sizeof(uint64_t) * sizeof(uint64_t) - sizeof(uint64_t);
    uint32_t writer = 0;

    wait->class = g_strdup(find_class(stack));
    if (g_strcmp0(wait->class, RWLOCK) != 0 || futex_command(glance) != FUTEX_WAIT_BITSET)
        return;
    process_read(process, rwlock + WRITER_OFFSET, &writer, sizeof writer);
    wait->inner_holder = roster_find_inner(roster, writer) ? writer : 0;
    wait->is_endless = native_lock_is_endless(glance);
}
