/* The capture routine that every trigger shares: who the task is, its call chain in the kernel, and its live stack. */
#pragma once

#include "owner.h"
#include "uprobed.h"

enum {
    CHUNK_BYTES = 512, /* a slice of the ring has a constant size, so stacks are copied in pages and in these */
    N_RECENT_PROCESSES = 1024,
};

/* Well within the time after which the daemon forgets an idle process. */
#define RECENT_PROCESS_NS 30000000000ULL

/* One trigger can interrupt another, so each has a draft of its own. */
enum context {
    CONTEXT_TICK,
    CONTEXT_FAULT,
    CONTEXT_TRACEPOINT,
    /* The daemon makes one of each at a time. */
    CONTEXT_INSPECTION,
    CONTEXT_LOOK,
    CONTEXT_INTERRUPTION,
    N_CONTEXTS,
};

struct draft {
    struct record record;
    __u64 kernel_frames[MAX_KERNEL_FRAMES];
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* So that a storm of allocations costs no CPU samples. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} probe_samples SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, N_CONTEXTS);
    __type(key, __u32);
    __type(value, struct draft);
} drafts SEC(".maps");

struct sampler_settings samplers[MAX_SAMPLERS];
__u32 n_requests[N_KINDS]; /* among those samplers */
__u64 counters[N_KERNEL_COUNTERS];

struct {
    __u64 identity;
    __u64 time_ns;
} recent_processes[N_RECENT_PROCESSES];

static __always_inline void count(enum kernel_counter counter, __u64 amount) {
    __sync_fetch_and_add(&counters[counter], amount);
}

static __always_inline bool sampler_wants(const struct sampler_settings *settings, const struct record *record) {
    if ((settings->pid && settings->pid != record->pid) || (settings->uid && settings->uid != record->owner.uid))
        return false;
    for (int i = 0; i < MAX_COMMANDS; i++)
        if (record->commands[i] == settings->command)
            return true;
    return !settings->command;
}

static __always_inline struct draft *draft_of(__u32 context) {
    return bpf_map_lookup_elem(&drafts, &context);
}

/* Until the answer comes, the cgroups count as excluded. */
static __always_inline void ask_for_verdict(struct record *record) {
    struct cgroups cgroups = record->cgroups;
    __u32 meanwhile = VERDICT_EXCLUDED;

    record->type = RECORD_QUESTION;
    bpf_map_update_elem(&verdicts, &cgroups, &meanwhile, BPF_NOEXIST);
    if (bpf_ringbuf_output(&samples, record, RECORD_HEAD_BYTES, BPF_RB_FORCE_WAKEUP))
        bpf_map_delete_elem(&verdicts, &cgroups);
}

VERIFIED_ONCE bool capture_admit(__u64 time_ns, struct record *record) {
    struct task_struct *task = bpf_get_current_task_btf();
    enum verdict verdict = record ? admit(task, time_ns, record) : VERDICT_OUTSIDE;

    if (record && verdict == VERDICT_UNKNOWN)
        ask_for_verdict(record);
    if (record && verdict == VERDICT_ADMITTED)
        record->owner = owner_of(task);
    return verdict == VERDICT_ADMITTED;
}

/* Starts a record of the current task. False if the daemon may not see it. */
static __always_inline bool capture_begin(__u64 time_ns, struct draft *draft) {
    return draft && capture_admit(time_ns, &draft->record);
}

static __always_inline void name_task(struct task_struct *task, struct record *record) {
    record->exec_id = task->self_exec_id;
    record->flags |= mm_of(task) ? 0 : RECORD_NO_MEMORY;
    bpf_probe_read_kernel_str(record->thread, sizeof record->thread, task->comm);
    BPF_CORE_READ_STR_INTO(&record->comm, task, group_leader, comm);
}

/* The daemon must read a process that it has not met while that process still lives. */
static __always_inline bool is_new_process(const struct record *record) {
    __u64 identity = record->start_time_ns + record->exec_id;
    __u64 index = record->pid % N_RECENT_PROCESSES;

    OPAQUE(index);
    if (index >= N_RECENT_PROCESSES)
        return false;
    bool is_new = recent_processes[index].identity != identity ||
                  record->time_ns - recent_processes[index].time_ns > RECENT_PROCESS_NS;
    recent_processes[index].identity = identity;
    recent_processes[index].time_ns = record->time_ns;
    return is_new;
}

static __always_inline bool has_user_stack(struct task_struct *task) {
    struct mm_struct *mm = mm_of(task);

    /* An address space has no start_code until exec has loaded the program into it. */
    return !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING)) && mm && BPF_CORE_READ(mm, start_code);
}

static __always_inline bool note_user_stack(struct task_struct *task, struct record *record) {
    if (!has_user_stack(task))
        return false;
    record->flags |= RECORD_USER;
    record->start_stack = BPF_CORE_READ(task, mm, start_stack);
    return true;
}

static __always_inline __u64 align_region(struct stack_region *region) {
    __u64 end = (region->start + region->size_bytes + CHUNK_BYTES - 1) & -(__u64)CHUNK_BYTES;

    if (!region->size_bytes)
        return 0;
    region->start &= -(__u64)CHUNK_BYTES;
    region->size_bytes = end - region->start;
    return region->size_bytes;
}

struct copy {
    struct bpf_dynptr *slot;
    __u64 address;
    __u64 end;
    __u32 offset;
};

/* The helper zeroes what it cannot read, so an absent page costs only itself. */
static long copy_piece(__u32 unused, struct copy *copy) {
    __u32 size_bytes =
        copy->address % PAGE_BYTES == 0 && copy->end - copy->address >= PAGE_BYTES ? PAGE_BYTES : CHUNK_BYTES;
    void *piece;

    if (copy->address >= copy->end)
        return 1;
    if (size_bytes == PAGE_BYTES && (piece = bpf_dynptr_data(copy->slot, copy->offset, PAGE_BYTES)))
        bpf_probe_read_user(piece, PAGE_BYTES, (void *)copy->address);
    else if ((piece = bpf_dynptr_data(copy->slot, copy->offset, CHUNK_BYTES)))
        bpf_probe_read_user(piece, CHUNK_BYTES, (void *)copy->address);
    copy->address += size_bytes;
    copy->offset += size_bytes;
    return 0;
}

/* Adds who the task is and, if `in_kernel`, its call chain there. */
static __always_inline void capture_task(void *context, struct task_struct *task, struct draft *draft, bool in_kernel) {
    struct record *record = &draft->record;

    name_task(task, record);
    if (in_kernel) {
        long size = bpf_get_stack(context, draft->kernel_frames, sizeof draft->kernel_frames, 0);
        record->n_kernel_frames = size > 0 ? size / sizeof(__u64) : 0;
    }
    if (!note_user_stack(task, record))
        return;
    machine_save_registers(task, record);
    uprobed_fix_registers(task, record);
    if (!(record->flags & RECORD_32_BIT))
        find_regions(record);
}

/* Writes the draft and the stacks that it names into a ring. */
static __always_inline void submit_to(void *ring, struct draft *draft) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct record *record = &draft->record;
    __u64 header_bytes = sizeof *record + record->n_kernel_frames * sizeof(__u64);
    __u64 size_bytes = header_bytes;
    struct bpf_dynptr slot;

    OPAQUE(header_bytes);
    if (header_bytes > sizeof *draft)
        return;
    for (int i = 0; i < MAX_REGIONS; i++)
        size_bytes += align_region(&record->regions[i]);

    __u64 capacity = bpf_ringbuf_query(ring, BPF_RB_RING_SIZE);
    __u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    bool wake = is_new_process(record) || used + size_bytes >= capacity / 4;
    /* The last eighth of the ring is for headers alone, so that time still counts when stacks do not fit. */
    if (size_bytes > header_bytes && used + size_bytes > capacity - capacity / 8) {
        __builtin_memset(record->regions, 0, sizeof record->regions);
        record->flags |= RECORD_STACK_DROPPED;
        size_bytes = header_bytes;
    }

    if (bpf_ringbuf_reserve_dynptr(ring, size_bytes, 0, &slot)) {
        bpf_ringbuf_discard_dynptr(&slot, BPF_RB_NO_WAKEUP);
        count(KERNEL_SAMPLES_LOST, 1);
        return;
    }
    bpf_dynptr_write(&slot, 0, draft, header_bytes, 0);
    struct copy copy = {&slot, .offset = header_bytes};
    for (int i = 0; i < MAX_REGIONS; i++) {
        copy.address = record->regions[i].start;
        copy.end = copy.address + record->regions[i].size_bytes;
        bpf_loop(MAX_STACK_BYTES / CHUNK_BYTES, copy_piece, &copy, 0);
    }
    uprobed_fix_stack(task, &slot, header_bytes, record);
    bpf_ringbuf_submit_dynptr(&slot, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    count(KERNEL_CAPTURE_NS, now_ns() - record->time_ns);
}

VERIFIED_ONCE int capture_submit(struct draft *draft) {
    count(KERNEL_SAMPLES_TAKEN, 1);
    if (draft)
        submit_to(&samples, draft);
    return 0;
}

VERIFIED_ONCE int capture_submit_aside(struct draft *draft) {
    count(KERNEL_SAMPLES_TAKEN, 1);
    if (draft)
        submit_to(&probe_samples, draft);
    return 0;
}
