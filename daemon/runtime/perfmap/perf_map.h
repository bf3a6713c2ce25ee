/* /tmp/perf-PID.map: a line for each piece of JIT code, with its start, size and name. */
#pragma once

#include "jit_names.h"
#include "runtime.h"

extern const RuntimeType PERF_MAP_RUNTIME;

/* Adds the whole lines among bytes that are at `offset` in the file. Returns how many bytes it used, and counts bad
 * lines. */
size_t perf_map_parse(JitNames *names, char *bytes, size_t size, uint64_t offset, uint64_t *n_damaged);
