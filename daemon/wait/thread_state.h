/* What a thread is doing, as the label `state` has it. */
#pragma once

#include "lookout.h"
#include "process.h"
#include "table.h"

typedef enum {
    STATE_RUNNING,
    STATE_RUNNABLE,
    STATE_SLEEPING,
    STATE_DISK,
    STATE_NETWORK,
    STATE_LOCK,
    N_STATES,
} ThreadState;

extern const char *const STATE_NAMES[N_STATES];

/* Never STATE_LOCK, which takes more than a glance. `epolls` is the process's, and remembers what each watches. */
ThreadState thread_state_of(const Glance *glance, Process *process, Table *epolls);

Table thread_state_new_epolls(void);
