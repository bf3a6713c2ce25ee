/*
 * A timer on each CPU that runs the sampling program.
 *
 * A fixed period would keep meeting the same phase of any work that repeats on a timer, so the period is drawn anew
 * every few dozen ticks. The program weighs a tick by the time since the last, whatever the period was.
 */
#pragma once

#include "programs.h"

typedef struct Sampler Sampler;

typedef struct {
    KindId kind;
    unsigned frequency_hz;
    pid_t pid;        /* if not 0, only this process */
    uint32_t command; /* if not 0, only this command */
    uid_t uid;        /* if not 0, only this user's processes */
    bool with_faults; /* it also triggers on page faults */
} SamplerOrder;

/* A sampler with no CPUs yet. Its samples carry `index`. Only one for CPU time has timers. */
Sampler *sampler_new(struct profd_bpf *programs, unsigned index, SamplerOrder order);
void sampler_free(Sampler *sampler);

/* Starts, or starts again, on a CPU. */
int sampler_open_cpu(Sampler *sampler, int cpu);

/* Whether the CPU's timer has run since the last call. One whose CPU has been offline never runs again. */
bool sampler_is_alive(Sampler *sampler, int cpu);

/* Whether every CPU that there can be has ticked since the last call. It makes the question above cheap. */
bool sampler_check_ticks(Sampler *sampler);

/* Draws new periods if they are due. */
void sampler_vary(Sampler *sampler, uint64_t now_ns);
