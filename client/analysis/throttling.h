/* How often the kernel stops processes because their cgroup has used up its CPU quota. */
#pragma once

#include "sheet.h"

/*
 * Watches the cgroups of the processes that are an object's keys, until a time. The result has `cgroup`, `periods` and
 * `throttled` under the same keys, for the cgroup or ancestor that was throttled most, if any was.
 */
json_t *throttling_measure(json_t *pids, uint64_t until_ns);
