/* perf's side-band records of fork, exec and mmap, from every CPU, as events in time order. */
#pragma once

#include "counters.h"
#include "event.h"
#include "gate.h"

typedef struct Sideband Sideband;

/* The buffers are added to `epoll_fd`, which a new record wakes. */
Sideband *sideband_new(const Scope *scope, Gate *gate, int epoll_fd, Counters *counters);
void sideband_free(Sideband *sideband);

/* Starts, or starts again, on a CPU. */
int sideband_open_cpu(Sideband *sideband, int cpu);

/* Empties the kernel's buffers. */
void sideband_collect(Sideband *sideband);

/* The oldest collected event if it is no later than `time_ns`, for the caller to free. */
Event *sideband_next(Sideband *sideband, uint64_t time_ns);
