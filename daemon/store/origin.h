/* Whose a sample is: a thread, with the names that it and its process had then. Immutable, and counted by reference. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "frame.h"
#include "record.h"

typedef struct {
    pid_t pid;
    pid_t tid;
    uint64_t start_time_ns;
    uint64_t exec_id;
    uint64_t cgroup_id;
    char comm[COMM_BYTES];
    char thread[COMM_BYTES];
    char *cgroup;    /* its path, or NULL if unknown */
    Module *program; /* or NULL */
} Origin;

/* `cgroup` is a GRefString. */
Origin *origin_new(const struct record *record, char *cgroup, Module *program);
Origin *origin_ref(Origin *origin);
void origin_unref(Origin *origin);

/* Whether a later record of the same thread would give the same origin. */
bool origin_describes(const Origin *origin, const struct record *record, const Module *program);

/* Which samples a request is about. A zero or NULL field selects everything. */
typedef struct {
    const uint32_t *pids;
    size_t n_pids;
    pid_t tid;
    const char *comm;
    const char *cgroup;
} Selector;

bool selector_has_pid(const Selector *selector, pid_t pid);
bool selector_matches(const Selector *selector, const Origin *origin);
