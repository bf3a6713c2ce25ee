/* Whether this kernel, and the daemon's privileges on it, allow sampling. */
#pragma once

#include <stdbool.h>

/* Logs the first obstacle, with its remedy. */
int host_check(void);

/* Whether a return probe makes a system call on this kernel, for which a seccomp filter would kill its process. */
bool host_return_probes_trip_seccomp(void);

/* Whether the kernel that uname(2) describes so can lock up when an interrupt reads user memory. */
bool host_kernel_can_lock_up(const char *release, const char *version);
