/* jit-PID.dump: a binary log of JIT code, which its writer maps so that a profiler finds it. */
#pragma once

#include "runtime.h"

extern const RuntimeType JITDUMP_RUNTIME;
