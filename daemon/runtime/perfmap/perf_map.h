/* /tmp/perf-PID.map: a line for each piece of JIT code, with its start, size and name. */
#pragma once

#include "runtime.h"

extern const RuntimeType PERF_MAP_RUNTIME;
