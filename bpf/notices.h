/* Records that have no stack: a process's start, exec and exit, and what the daemon must judge or forget. */
#pragma once

#include "draft.h"

static __always_inline void notice_send(struct task_struct *task, enum record_type type) {
    struct draft *draft = draft_of(CONTEXT_TRACEPOINT);
    enum verdict verdict =
        draft && !(task->flags & PF_KTHREAD) ? admit(task, now_ns(), &draft->record) : VERDICT_OUTSIDE;

    if (verdict == VERDICT_OUTSIDE)
        return;
    struct record *record = &draft->record;
    if (verdict == VERDICT_ADMITTED) {
        record->type = type;
        record->weight = type == RECORD_EXIT ? task->exit_code : 0;
        record->owner = owner_of(task);
        name_task(task, record);
    } else if (type == RECORD_EXIT) {
        record->type = RECORD_GONE;
    } else {
        /* A container may have got its name by the time that it runs its program. */
        if (verdict == VERDICT_UNKNOWN || type == RECORD_EXEC)
            ask_for_verdict(record);
        return;
    }
    /* An exit at once, so that the daemon lets go of the process's files before anyone unmounts them. */
    if (bpf_ringbuf_output(&samples, record, RECORD_HEAD_BYTES,
                           type == RECORD_EXIT ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        count(KERNEL_NOTICES_LOST, 1);
}
