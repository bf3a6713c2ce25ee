/* The way from the kernel's rings to the stores. Any thread may call. */
#pragma once

#include "census.h"
#include "jvm_watch.h"
#include "lookout.h"
#include "recording.h"
#include "scope.h"
#include "settings.h"
#include "target.h"
#include "uprobes.h"

typedef struct Pipeline Pipeline;

int pipeline_new(const Scope *scope, const Settings *settings, Counters *counters, Pipeline **ret);

/* False if a read of a target is stuck. Everything that the pipeline uses must then stay until the process ends. */
bool pipeline_free(Pipeline *pipeline);

/* Waits until every sample so far is stored. Returns a process whose samples are stuck, or 0. */
pid_t pipeline_flush(Pipeline *pipeline);
bool pipeline_is_stuck_with(Pipeline *pipeline, pid_t pid);

/* Has the waits that are always sampled sampled up to now, by the next flush. */
void pipeline_sample_waits(Pipeline *pipeline);
/* Whether those of a process with these labels are. */
bool pipeline_keeps_waits(Pipeline *pipeline, const Labels *labels);

/* Follows the settings, which have changed. */
int pipeline_configure(Pipeline *pipeline);

/* The recent samples, by kind. */
Store *const *pipeline_stores(Pipeline *pipeline);

const Toolkit *pipeline_toolkit(Pipeline *pipeline);
Lookout *pipeline_lookout(Pipeline *pipeline);
Census *pipeline_census(Pipeline *pipeline);
Catalog *pipeline_catalog(Pipeline *pipeline);
Uprobes *pipeline_uprobes(Pipeline *pipeline);
JvmWatches *pipeline_jvms(Pipeline *pipeline);

/*
 * Has a JVM's allocations sampled if they are not yet, or says in `*ret_obstacle` why they cannot be. Fails with
 * -ENOENT if the process is no JVM, and -ESRCH if it has ended.
 */
int pipeline_probe_jvm(Pipeline *pipeline, pid_t pid, const char **ret_obstacle);

TargetState pipeline_target_state(Pipeline *pipeline, pid_t pid);

int pipeline_start(Pipeline *pipeline, Recording *recording);

/* Of Change: what has become of its processes since the last call. */
GArray *pipeline_take_changes(Pipeline *pipeline, Recording *recording);

/* Ends a recording, whose store then is the caller's. Returns as pipeline_flush does. */
pid_t pipeline_stop(Pipeline *pipeline, Recording *recording);

typedef struct {
    uint64_t n_processes;
    uint64_t n_recordings;
    uint64_t ring_bytes;
    uint64_t bpf_time_ns;
    uint64_t drained_ns;
} PipelineState;

PipelineState pipeline_state(Pipeline *pipeline);
