/* What the pipeline's own files share. Everything after `lock` is guarded by it, and so is each function here. */
#pragma once

#include "capture.h"
#include "crew.h"
#include "jvm_watch.h"
#include "loans.h"
#include "patrol.h"
#include "pipeline.h"

/* A process. Its target belongs to whoever does its job. */
typedef struct {
    Target *target;
    TargetState state;
    uint64_t seen_ns;
    struct owner owner; /* when it last had its memory */
} Entry;

struct Pipeline {
    const Settings *settings;
    Counters *counters;
    Toolkit toolkit;
    Store *recent[N_KINDS];
    Timeline *timeline;
    Census *census;
    Uprobes *uprobes;
    JvmWatches *jvms;

    GMutex lock;
    Capture *capture;
    Loans loans;
    Crew *crew;
    GHashTable *entries; /* by PID */
    GPtrArray *recordings;
    Rules wall_rules;
    Patrol *patrol; /* the standing one, if those name anything */
    Stack *spare_stack;
    uint32_t n_commands;
    uint64_t lost_ns; /* events may have been lost up to here */
    uint64_t drained_ns;
    uint64_t swept_ns;
    uint64_t max_delay_ns; /* the least that a target has lately asked for */
    uint64_t asked_ns;
};

/* intake.c: from the rings to jobs. */
CaptureSink intake_sink(Pipeline *pipeline);
CrewOwner intake_crew_owner(Pipeline *pipeline);
/* Takes the beat, which holds on to so much memory. */
void intake_add_beat(Pipeline *pipeline, pid_t pid, Beat *beat, size_t size_bytes);

/* handling.c: the jobs. Each may let go of the lock meanwhile. */
void handling_sample(Pipeline *pipeline, struct record *record, const Loan *regions, Stack *stack);
void handling_notice(Pipeline *pipeline, struct record *head);
void handling_event(Pipeline *pipeline, const Event *event);
void handling_forget(Pipeline *pipeline, pid_t pid);
/* Before and after the samples of a process, within its job. */
Entry *handling_find_entry(Pipeline *pipeline, const struct record *head);
void handling_note_sample(Pipeline *pipeline, Entry *entry, uint64_t time_ns);

/* For a sample that cannot wait for its process. */
void handling_sample_blindly(Pipeline *pipeline, const struct record *record);

void entry_free(void *entry);
