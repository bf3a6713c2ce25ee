/* The BPF programs, loaded and confined. */
#pragma once

#include <glib.h>

#include "record.h"
#include "scope.h"

#include "profd.skel.h"

int programs_load(const Scope *scope, uint32_t stack_limit_bytes, struct profd_bpf **ret);

/* A descriptor from which an iterator's output is read: for one thread, for one process's, or with neither, for all. */
int programs_iterate(const struct bpf_program *iterator, pid_t pid, pid_t tid);
