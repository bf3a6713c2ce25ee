/* The program of every uprobe. */
#pragma once

#include "allocator.h"

/* A uprobe can be preempted, so it cannot use its CPU's. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct draft);
} thread_drafts SEC(".maps");

__u64 jvm_costs_ns[MAX_JVMS];

/* The budget is for each thread, and the first to spend it stops the sampler. */
static __always_inline void charge(struct probed_thread *thread, union probe_cookie cookie, __u64 cost_ns) {
    __u64 owner = cookie.owner;

    OPAQUE(owner);
    if (cookie.role >= ROLE_NEW_TLAB) {
        if (owner < MAX_JVMS)
            __sync_fetch_and_add(&jvm_costs_ns[owner], cost_ns);
    } else if (owner < MAX_SAMPLERS && cookie.detail == (__u16)samplers[owner].generation) {
        struct sampler_settings *sampler = &samplers[owner];

        if (thread->epoch_ns != sampler->epoch_ns) {
            thread->epoch_ns = sampler->epoch_ns;
            thread->cost_ns = thread->outer.sp = 0;
        }
        thread->cost_ns += cost_ns;
        /* In steps, or every hit would write to memory that all threads share. */
        if (thread->cost_ns > sampler->spent_ns + sampler->spent_ns / 64)
            sampler->spent_ns = thread->cost_ns;
        if (thread->cost_ns > sampler->budget_ns && !sampler->stopped_ns)
            sampler->stopped_ns = now_ns();
    }
}

static __always_inline struct draft *begin_draft(struct task_struct *task) {
    struct draft *draft = bpf_task_storage_get(&thread_drafts, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    return capture_begin(now_ns(), draft) ? draft : NULL;
}

/* Each of these two returns the thread's draft, begun, if the hit is to be a sample. */
static __always_inline struct draft *weigh_java(struct task_struct *task, struct probed_thread *thread,
                                                union probe_cookie cookie, const struct machine_call *at) {
    __u64 size_bytes = cookie.role == ROLE_NEW_TLAB ? at->arguments[3] : at->arguments[2];
    __u64 weight = cookie.role == ROLE_NEW_TLAB ? tlab_weigh_refill(&thread->tlab, size_bytes, at->arguments[2],
                                                                    read_word(at->arguments[4] + cookie.detail))
                                                : tlab_weigh(&thread->tlab, size_bytes);
    __u64 interval_ns = samplers[0].period_ns;
    /* Most hits are thinned away, and only a request's rate depends on whose they are. */
    struct draft *draft = weight && n_requests[KIND_ALLOC] ? begin_draft(task) : NULL;

    if (draft)
        interval_ns = wanted_interval_ns(KIND_ALLOC, interval_ns, &draft->record);
    weight = thin(task->tgid * N_KINDS + KIND_ALLOC, weight, probed_thread_rough_ns(thread), interval_ns);
    if (!weight || (!draft && !(draft = begin_draft(task))))
        return NULL;
    draft->record.kind = KIND_ALLOC;
    draft->record.size_bytes = size_bytes;
    draft->record.java_class = at->arguments[0];
    draft->record.weight = weight;
    return draft;
}

static __always_inline struct draft *weigh_native(struct task_struct *task, struct probed_thread *thread,
                                                  union probe_cookie cookie, const struct machine_call *at) {
    __u64 owner = cookie.owner;
    __u64 weight;

    OPAQUE(owner);
    if (owner >= MAX_SAMPLERS || cookie.detail != (__u16)samplers[owner].generation)
        return NULL;
    const struct sampler_settings *sampler = &samplers[owner];
    __u64 stream = sampler->epoch_ns + task->tgid * N_CALL_SITES;
    bool is_live = sampler->kind == KIND_LIVE;
    if (cookie.role == ROLE_EXIT)
        thread->exit_pc = at->pc;
    else if (is_live && cookie.role != ROLE_RETURN)
        thread->hit.return_address = read_word(at->sp);
    if (sampler->stopped_ns)
        return NULL;
    if (cookie.role == ROLE_RETURN) {
        note_return(&thread->outer, at, owner);
        return NULL;
    }
    if (cookie.role == ROLE_EXIT) {
        note_exit(&thread->outer, *at, owner);
        return NULL;
    }
    if (is_live && (cookie.role == ROLE_FREE || cookie.role == ROLE_REALLOC || cookie.role == ROLE_REALLOCARRAY))
        note_free(at->arguments[0], owner);
    if (cookie.role == ROLE_FREE)
        return NULL;
    struct call call = read_call(at, cookie.role);
    __u64 rough_ns = probed_thread_rough_ns(thread);
    if (cookie.role == ROLE_NEW)
        call.return_address = thread->hit.return_address;
    if (!is_live)
        weight = thin(stream, weigh_allocation(&thread->outer, call, cookie.role), rough_ns, sampler->period_ns);
    else if (begin_tracked_call(&thread->outer, call, owner))
        weight = thin(stream + call_site_of(&thread->outer), call.size_bytes, rough_ns,
                      sampler->period_ns * CALL_SITE_SLOWDOWN);
    else
        return NULL;
    struct draft *draft = weight ? begin_draft(task) : NULL;
    if (!draft)
        return NULL;
    thread->outer.sample_ns = draft->record.time_ns;
    draft->record.kind = sampler->kind;
    draft->record.sampler = owner;
    draft->record.size_bytes = call.size_bytes;
    draft->record.weight = weight;
    return draft;
}

static __always_inline void handle_probe(void *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct probed_thread *thread = bpf_task_storage_get(&probed_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    union probe_cookie cookie = {.bits = bpf_get_attach_cookie(context)};
    struct machine_call at = machine_read_call(context);

    if (!thread)
        return;
    thread->hit = (struct probe_hit){at.pc, at.sp};
    charge(thread, cookie, cookie.cost_ns);
    struct draft *draft =
        cookie.role >= ROLE_NEW_TLAB ? weigh_java(task, thread, cookie, &at) : weigh_native(task, thread, cookie, &at);
    if (!draft)
        return;
    capture_task(context, task, draft, false);
    capture_submit_aside(draft);
    charge(thread, cookie, now_ns() - draft->record.time_ns);
}
