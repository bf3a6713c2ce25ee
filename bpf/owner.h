/*
 * The one user, root apart, who may read a task, by the kernel's rule for ptrace (PTRACE_MODE_READ_REALCREDS) and for
 * a caller with no capabilities. Whatever cannot be told on a kernel belongs to nobody.
 */
#pragma once

#include "admission.h"

enum {
    DUMPABLE_MASK = 3,
    DUMPABLE_BY_USER = 1,
};

/* The user who made a namespace, or the outermost one around it, has every capability in it. */
VERIFIED_ONCE __u32 owner_of_namespace(__u64 address) {
    struct user_namespace *namespace = (struct user_namespace *)address;

    for (int i = 0; i <= MAX_NAMESPACE_LEVEL && BPF_CORE_READ(namespace, level) > 1; i++)
    namespace = BPF_CORE_READ(namespace, parent);
    return BPF_CORE_READ(namespace, level) == 1 ? BPF_CORE_READ(namespace, owner.val) : NO_ID;
}

static __always_inline bool is_dumpable(struct task_struct *task) {
    struct mm_struct *mm = mm_of(task);
    __u64 flags = 0;

    if (bpf_core_field_exists(task->exec_state))
        flags = BPF_CORE_READ(task, exec_state, dumpable);
    else if (bpf_core_field_exists(mm->flags))
        flags = BPF_CORE_READ(mm, flags);
    else if (bpf_core_field_exists(((struct mm_struct___bitmap *)mm)->flags))
        bpf_core_read(&flags, sizeof flags, &((struct mm_struct___bitmap *)mm)->flags);
    return (flags & DUMPABLE_MASK) == DUMPABLE_BY_USER;
}

static __always_inline __u64 namespace_of_program(struct task_struct *task) {
    if (bpf_core_field_exists(task->exec_state))
        return (__u64)BPF_CORE_READ(task, exec_state, user_ns);
    return bpf_core_field_exists(task->mm->user_ns) ? (__u64)BPF_CORE_READ(task, mm, user_ns) : 0;
}

/* A task that has let go of its memory is taken for dumpable. The daemon knows whether it was. */
static __always_inline struct owner owner_of(struct task_struct *task) {
    const struct cred *cred = task->real_cred;
    struct owner owner = {cred->uid.val, cred->gid.val};
    bool is_open = !mm_of(task) || is_dumpable(task);
    __u64 capabilities = 1;

    if (BPF_CORE_READ(cred, user_ns, level)) {
        owner = (struct owner){owner_of_namespace((__u64)BPF_CORE_READ(cred, user_ns)), NO_ID};
        return is_open || owner_of_namespace(namespace_of_program(task)) == owner.uid ? owner : NO_OWNER;
    }
    if (owner.uid)
        bpf_core_read(&capabilities, sizeof capabilities, &cred->cap_permitted);
    return is_open && !capabilities && cred->euid.val == owner.uid && cred->suid.val == owner.uid &&
                   cred->egid.val == owner.gid && cred->sgid.val == owner.gid
               ? owner
               : NO_OWNER;
}
