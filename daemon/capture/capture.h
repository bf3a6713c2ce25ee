/* Raw samples and process events from the kernel, merged in time order. The caller serialises all calls. */
#pragma once

#include "counters.h"
#include "event.h"
#include "gate.h"
#include "lookout.h"
#include "sampler.h"

typedef struct Capture Capture;

typedef struct {
    void (*on_record)(void *context, const struct record *record, size_t size_bytes);
    void (*on_event)(void *context, const Event *event);
    void *context;
} CaptureSink;

int capture_new(const Scope *scope, uint32_t stack_limit_bytes, CaptureSink sink, Counters *counters, Capture **ret);
void capture_free(Capture *capture);

/* Starts to sample, or goes on in another way. The rings keep the size that the first limit gave them. */
int capture_configure(Capture *capture, SamplerOrder usual, uint32_t stack_limit_bytes);

struct profd_bpf *capture_programs(const Capture *capture);
Gate *capture_gate(const Capture *capture);
Lookout *capture_lookout(const Capture *capture);

/* Readable when a drain should not wait for its usual time. */
int capture_fd(const Capture *capture);

/* Hands the sink everything up to now. Records stay in place, and take up room, until the next release. */
void capture_drain(Capture *capture);
void capture_release(Capture *capture);
bool capture_is_crowded(const Capture *capture);

/* Varies the periods and follows CPU hotplug. Call it at least once a second. */
void capture_tend(Capture *capture);

/* Starts a further sampler, and returns its index. */
int capture_add_sampler(Capture *capture, SamplerOrder order);
void capture_remove_sampler(Capture *capture, int index);

int capture_mark_command(Capture *capture, pid_t pid, uint32_t command);
struct lineage capture_lineage(const Capture *capture, pid_t pid);

/* The time that the BPF programs have spent on taking samples. */
uint64_t capture_bpf_time_ns(const Capture *capture);
size_t capture_ring_bytes(const Capture *capture);
