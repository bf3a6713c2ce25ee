/* The command that profctl runs. It is forked first and released later, so that it is profiled from its start. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    const char *name;
    pid_t pid; /* 0 if there is none */
    int pidfd;
    int gate_fd; /* negative once it is released */
    uint64_t released_ns;
    uint64_t wall_ns; /* until its end was noticed */
    uint64_t cpu_ns;  /* with the children that it has waited for, once it is finished */
} Child;

#define CHILD_NONE ((Child){.pidfd = -1, .gate_fd = -1})

/* With `spares_stdout`, what the command prints goes to standard error. */
int child_fork(Child *child, char **command, bool spares_stdout);

/* Fails if the command cannot be run. */
int child_release(Child *child);

/* Waits for its end, and fails if it has failed. One that was never released ends without running. */
int child_finish(Child *child);
