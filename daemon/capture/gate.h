/* BPF's decision on which processes the daemon sees: asking it, and telling it what the rules say. Any thread may call.
 */
#pragma once

#include "programs.h"

typedef struct Gate Gate;

/* Free it with g_free. */
Gate *gate_new(struct profd_bpf *programs);

/* Returns the verdict on a live process, or -ESRCH. Unless that is VERDICT_OUTSIDE, `head` says who it is. */
int gate_inspect(Gate *gate, pid_t pid, struct record *head);

/* Calls `visit` with the head of a record for each live thread that is admitted, or may be. */
void gate_visit(Gate *gate, void (*visit)(void *context, const struct record *head), void *context);

bool gate_has_rules(const Gate *gate);

/* Forgets every verdict. With rules, a cgroup is not sampled until it has one. */
void gate_reset(Gate *gate, bool has_rules);

void gate_judge(Gate *gate, struct cgroups cgroups, enum verdict verdict);
