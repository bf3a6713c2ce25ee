/* The triggers. */
#include "notices.h"
#include "probes.h"
#include "threads.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    MAX_PERIODS_A_SAMPLE = 4,
    MAX_BACKLOG_NS = 200 * 1000 * 1000, /* a longer silence is a suspended machine or an offline CPU */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, MAX_SAMPLERS);
    __type(key, __u32);
    __type(value, struct account);
} accounts SEC(".maps");

/* Time that a hypervisor took from this CPU. The kernel charges it to no task, and so neither do samples. */
static __always_inline __u64 stolen_ns(struct task_struct *task) {
    if (!bpf_core_field_exists(task->se.cfs_rq) || !bpf_core_field_exists(task->se.cfs_rq->rq->prev_steal_time_rq))
        return 0;
    return BPF_CORE_READ(task, se.cfs_rq, rq, prev_steal_time_rq);
}

/* A tick stands for the CPU's time since the one before. What is far from a period is spread over those that follow. */
static __always_inline __u64 weigh_tick(struct task_struct *task, __u64 sampler, __u64 time_ns) {
    struct account *account = bpf_map_lookup_elem(&accounts, &(__u32){sampler});
    __s64 period_ns = samplers[sampler].period_ns;
    __u64 clock_ns = time_ns - stolen_ns(task);

    if (!account)
        return period_ns;
    __s64 weight_ns = clock_ns - account->clock_ns;
    __s64 max_ns = MAX_PERIODS_A_SAMPLE * period_ns;
    if (account->epoch_ns != samplers[sampler].epoch_ns || weight_ns > max_ns + MAX_BACKLOG_NS) {
        *account = (struct account){samplers[sampler].epoch_ns, clock_ns};
        return period_ns;
    }
    if (weight_ns > max_ns)
        weight_ns = max_ns;
    if (weight_ns < period_ns >> 2)
        weight_ns = period_ns >> 2;
    account->clock_ns += weight_ns;
    return weight_ns;
}

SEC("perf_event")
int on_tick(void *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 sampler = bpf_get_attach_cookie(context);
    __u64 time_ns = now_ns();
    struct machine_registers interrupted;

    OPAQUE(sampler);
    if (sampler >= MAX_SAMPLERS)
        return 0;
    __u64 weight_ns = weigh_tick(task, sampler, time_ns);
    interrupted.cs = ((struct machine_registers *)context)->cs;
    interrupted.sp = ((struct machine_registers *)context)->sp;
    if (task->pid == 0 && !machine_on_interrupt_stack(&interrupted, task))
        return 0;

    struct draft *draft = draft_of(CONTEXT_TICK);
    if (!capture_begin(time_ns, draft) || !sampler_wants(&samplers[sampler], &draft->record))
        return 0;
    draft->record.sampler = sampler;
    draft->record.weight = weight_ns;
    capture_task(context, task, draft, machine_in_kernel(&interrupted));
    capture_submit(draft);
    return 0;
}

SEC("perf_event")
int on_fault(void *context) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct draft *draft = draft_of(CONTEXT_FAULT);
    __u64 time_ns = now_ns();

    if (!capture_begin(time_ns, draft) || !has_user_stack(task))
        return 0;
    struct record *record = &draft->record;
    record->kind = KIND_FAULTS;
    record->weight = thin(bpf_get_smp_processor_id() * N_KINDS + KIND_FAULTS, FAULTS_A_TRIGGER, time_ns,
                          wanted_interval_ns(KIND_FAULTS, samplers[0].period_ns * FAULT_SLOWDOWN, record));
    if (!record->weight)
        return 0;
    capture_task(context, task, draft, false);
    capture_submit_aside(draft);
    return 0;
}

SEC("uprobe")
int on_probe(void *context) {
    handle_probe(context);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child) {
    struct lineage *lineage = scope_lineage(bpf_get_current_task_btf()->group_leader);

    if (lineage) {
        struct lineage copy = *lineage;
        bpf_task_storage_get(&lineages, child, &copy, BPF_LOCAL_STORAGE_GET_F_CREATE);
    }
    if (child->pid == child->tgid)
        notice_send(child, RECORD_START);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec) {
    notice_send(bpf_get_current_task_btf(), RECORD_EXEC);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_task_exit) {
    struct task_struct *task = bpf_get_current_task_btf();

    if (!BPF_CORE_READ(task, signal, live.counter))
        notice_send(task, RECORD_EXIT);
    return 0;
}

/* Writes the head of a record for a live thread, with the verdict on it as its weight. */
SEC("iter/task")
int on_inspection(struct bpf_iter__task *context) {
    struct draft *draft = draft_of(CONTEXT_INSPECTION);
    struct task_struct *task = context->task;

    if (!draft || !task || (task->flags & PF_EXITING))
        return 0;
    struct record *record = &draft->record;
    record->weight = admit(task, now_ns(), record);
    record->owner = mm_of(task) ? owner_of(task) : NO_OWNER;
    name_task(task, record);
    bpf_seq_write(context->meta->seq, record, RECORD_HEAD_BYTES);
    return 0;
}

SEC("iter/task")
int on_roll_call(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;

    if (task && !(task->flags & PF_EXITING))
        roll_call(context->meta, task);
    return 0;
}

SEC("iter/task")
int on_look(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;

    if (task && !(task->flags & PF_EXITING))
        look_at(context->meta->seq, task);
    return 0;
}

/* It is attached to nothing. The daemon has the kernel run it on the CPU of its choice. */
SEC("raw_tp")
int on_interruption(struct bpf_raw_tracepoint_args *context) {
    interrupt(context, context->args[0]);
    return 0;
}
