/* The daemon's questions about threads, which cost a context switch nothing. It asks one at a time. */
#pragma once

#include "draft.h"

enum {
    SWITCH_NS = 200 /* the scheduler reads its clock once for a switch, as a rule */
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} interruptions SEC(".maps");

/* The process that the roll call is at. */
struct {
    __u64 number; /* in the iteration, of the thread that its head was written for */
    __u32 tgid;
    __u32 level; /* of its PID namespace */
    __u32 own_level;
    bool is_listed;
} roll;

/* In this order: the count rises before a thread has left its CPU. */
static __always_inline __u64 stillness_of(struct task_struct *task) {
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf leaves out sizes that no field has
    bool is_on_cpu = BPF_CORE_READ_BITFIELD(task, on_cpu);

    asm volatile("" ::: "memory");
    return is_on_cpu ? 0 : task->nvcsw + task->nivcsw + 1;
}

static __always_inline __u64 mark_of(struct task_struct *task, __u64 stillness) {
    return stillness ? 2 * stillness + !task->__state : 0;
}

static __always_inline __u32 number_at(struct task_struct *task, __u32 level) {
    void *numbers = (void *)BPF_CORE_READ(task, thread_pid) + bpf_core_field_offset(struct pid, numbers);

    return level ? BPF_CORE_READ((struct upid *)(numbers + level * bpf_core_type_size(struct upid)), nr) : task->pid;
}

static __always_inline void roll_begin_process(struct bpf_iter_meta *meta, struct task_struct *task) {
    struct draft *draft = draft_of(CONTEXT_LOOK);
    enum verdict verdict = draft ? admit(task, now_ns(), &draft->record) : VERDICT_OUTSIDE;

    roll.number = meta->seq_num;
    roll.tgid = task->tgid;
    roll.is_listed = verdict == VERDICT_ADMITTED || verdict == VERDICT_UNKNOWN;
    if (!draft || (verdict != VERDICT_ADMITTED && verdict != VERDICT_UNKNOWN))
        return;
    struct record *record = &draft->record;
    roll.level = BPF_CORE_READ(task, thread_pid, level);
    roll.own_level = BPF_CORE_READ(bpf_get_current_task_btf(), thread_pid, level);
    record->owner = mm_of(task) ? owner_of(task) : NO_OWNER;
    name_task(task, record);
    note_user_stack(task, record);
    bpf_seq_write(meta->seq, &(struct roll_entry){}, sizeof(struct roll_entry));
    bpf_seq_write(meta->seq, record, RECORD_HEAD_BYTES);
}

static __always_inline void roll_call(struct bpf_iter_meta *meta, struct task_struct *task) {
    /* When its buffer is full, the kernel drops what was written for a thread, and comes to it again. */
    if (meta->seq_num == roll.number || task->tgid != roll.tgid)
        roll_begin_process(meta, task);
    if (!roll.is_listed)
        return;
    struct roll_entry entry = {number_at(task, roll.own_level), .mark = mark_of(task, stillness_of(task))};
    entry.inner_tid = roll.level == roll.own_level ? entry.tid : number_at(task, roll.level);
    bpf_seq_write(meta->seq, &entry, sizeof entry);
}

/* The daemon takes a CPU in order to look. A thread that waits for that CPU counts as what it was just before. */
static __always_inline enum task_state state_of_runnable(struct task_struct *task) {
    struct task_struct *daemon = bpf_get_current_task_btf();

    if (task->thread_info.cpu != bpf_get_smp_processor_id())
        return TASK_RUNNABLE;
    if (!bpf_core_field_exists(task->sched_info.last_queued))
        return TASK_DISPLACED;
    __s64 later_ns = task->sched_info.last_queued - daemon->sched_info.last_arrival;
    return later_ns < -SWITCH_NS ? TASK_RUNNABLE : later_ns <= 0 ? TASK_DISPLACED : TASK_ASLEEP;
}

static __always_inline enum task_state state_of(struct task_struct *task) {
    __u32 state = task->__state;
    enum task_state ours = state ? TASK_ASLEEP : state_of_runnable(task);

    if (ours != TASK_ASLEEP)
        return ours;
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): libbpf leaves out sizes that no field has
    if (BPF_CORE_READ_BITFIELD(task, in_iowait))
        return TASK_IN_IO;
    return (state & (STATE_UNINTERRUPTIBLE | STATE_NO_LOAD)) == STATE_UNINTERRUPTIBLE ? TASK_UNINTERRUPTIBLE
                                                                                      : TASK_ASLEEP;
}

/* The registers come last, so that the daemon's copy of the stack follows them as soon as it can. */
static __always_inline void look_at(struct seq_file *output, struct task_struct *task) {
    struct look look = {.first_stillness = stillness_of(task), .syscall = -1};
    struct draft *draft = draft_of(CONTEXT_LOOK);

    if (!draft || admit(task, now_ns(), &draft->record) != VERDICT_ADMITTED)
        return;
    struct record *record = &draft->record;
    record->owner = mm_of(task) ? owner_of(task) : NO_OWNER;
    name_task(task, record);
    long size =
        look.first_stillness ? bpf_get_task_stack(task, draft->kernel_frames, sizeof draft->kernel_frames, 0) : 0;
    look.stillness = stillness_of(task);
    look.state = state_of(task);
    look.mark = mark_of(task, look.stillness);
    if (look.mark % 2 && look.state != TASK_RUNNABLE)
        look.mark = 0;
    if (note_user_stack(task, record)) {
        machine_save_registers(task, record);
        look.syscall = machine_syscall(task);
        look.hints = hints_of(task);
    }
    if (!look.stillness || look.stillness != stillness_of(task)) {
        look.state = TASK_ON_CPU;
        look.stillness = look.mark = 0;
    }
    look.cpu = task->thread_info.cpu;
    look.cpu_ns = task->se.sum_exec_runtime;
    record->n_kernel_frames = size > 0 && look.stillness == look.first_stillness ? size / sizeof(__u64) : 0;
    bpf_seq_write(output, &look, sizeof look);
    bpf_seq_write(output, draft, sizeof *draft);
}

/* Samples the thread that an interrupt has found on its CPU, if it is the one that is wanted. */
static __always_inline void interrupt(void *context, __u32 tid) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct draft *draft = draft_of(CONTEXT_INTERRUPTION);

    if (!capture_begin(now_ns(), draft) || draft->record.tid != tid)
        return;
    capture_task(context, task, draft, true);
    submit_to(&interruptions, draft);
}
