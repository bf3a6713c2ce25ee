#include "headroom.h"

#include <sys/resource.h>

#include "descriptor.h"

enum {
    ENOUGH = 16
};

static int take_one(void) {
    return open("/", O_PATH | O_CLOEXEC);
}

bool headroom_is_enough(void) {
    int fds[ENOUGH], n_taken = 0;

    while (n_taken < ENOUGH && (fds[n_taken] = take_one()) >= 0)
        n_taken++;
    for (int i = 0; i < n_taken; i++)
        close(fds[i]);
    return n_taken == ENOUGH;
}

unsigned headroom_estimate(void) {
    scoped_fd lowest_fd = take_one();
    struct rlimit limit;

    return lowest_fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0 ? 0 : MIN(limit.rlim_cur, INT_MAX) - lowest_fd;
}
