#include "posture.h"

#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SLICE_NS = 100 * 1000,
    NICENESS = -10, /* a new process's files must be opened before it ends, however busy the machine is */
};

/*
 * A round of looks at threads must come at its own random time. With slack, its timer would fire together with a
 * target's. With the usual slice, it would wait until the thread on its CPU blocks, and seldom find that one running.
 */
static void be_punctual(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t niceness;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {sizeof attributes, .niceness = getpriority(PRIO_PROCESS, 0), .slice_ns = SLICE_NS};

    prctl(PR_SET_TIMERSLACK, 1);
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void posture_take(void) {
    struct rlimit files;

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    setpriority(PRIO_PROCESS, 0, NICENESS);
    be_punctual();
    signal(SIGPIPE, SIG_IGN);
    /* One heap, which keeps a batch's memory until the next sweep, instead of faulting it in again for each. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 8 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
}
