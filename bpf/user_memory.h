/* The current thread's memory and stacks. */
#pragma once

#include "machine_x86_64.h"

__u32 stack_limit_bytes;

static __always_inline __u64 read_word(__u64 address) {
    __u64 word;

    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

static __always_inline bool memory_read(__u64 memory, __u64 address, void *buffer, __u32 size_bytes) {
    OPAQUE(memory); /* or callers would leave its register unset, which the verifier refuses */
    return bpf_probe_read_user(buffer, size_bytes, (void *)address) == 0;
}

static long note_mapping_end(struct task_struct *task, struct vm_area_struct *mapping, __u64 *end) {
    *end = mapping->vm_end;
    return 0;
}

static __always_inline __u64 memory_find_end(__u64 memory, __u64 address, __u64 otherwise) {
    bpf_find_vma(bpf_get_current_task_btf(), address, note_mapping_end, &otherwise, 0);
    return otherwise;
}

#include "regions.h"

static __always_inline struct stack_hints hints_of(struct task_struct *task) {
    return (struct stack_hints){machine_thread_pointer(task), machine_goroutine_slot(task), task->sas_ss_sp,
                                task->sas_ss_size};
}

VERIFIED_ONCE int find_regions(struct record *record) {
    if (record)
        regions_find(0, hints_of(bpf_get_current_task_btf()), stack_limit_bytes, record);
    return 0;
}
