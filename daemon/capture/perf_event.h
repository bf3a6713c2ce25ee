/* perf_event_open(2), which the C library does not wrap. */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int perf_event_open(struct perf_event_attr *attributes, int target, int cpu, unsigned long flags) {
    attributes->size = sizeof *attributes;
    int fd = (int)syscall(SYS_perf_event_open, attributes, target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}
