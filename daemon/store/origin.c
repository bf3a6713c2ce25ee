#include "origin.h"

#include "cgroup.h"

Origin *origin_new(const struct record *record, char *cgroup, Module *program) {
    Origin *origin = g_atomic_rc_box_new(Origin);

    *origin = (Origin){
        .pid = (pid_t)record->pid,
        .tid = (pid_t)record->tid,
        .start_time_ns = record->start_time_ns,
        .exec_id = record->exec_id,
        .cgroup_id = record->cgroup_id,
        .cgroup = cgroup ? g_ref_string_acquire(cgroup) : NULL,
        .program = module_ref(program),
    };
    memcpy(origin->comm, record->comm, COMM_BYTES - 1);
    memcpy(origin->thread, record->thread, COMM_BYTES - 1);
    return origin;
}

Origin *origin_ref(Origin *origin) {
    return g_atomic_rc_box_acquire(origin);
}

static void origin_clear(void *data) {
    Origin *origin = data;

    g_clear_pointer(&origin->cgroup, g_ref_string_release);
    module_unref(origin->program);
}

void origin_unref(Origin *origin) {
    if (origin)
        g_atomic_rc_box_release_full(origin, origin_clear);
}

bool origin_describes(const Origin *origin, const struct record *record, const Module *program) {
    return origin->cgroup_id == record->cgroup_id && origin->exec_id == record->exec_id && origin->program == program &&
           strncmp(origin->comm, record->comm, COMM_BYTES) == 0 &&
           strncmp(origin->thread, record->thread, COMM_BYTES) == 0;
}

bool selector_has_pid(const Selector *selector, pid_t pid) {
    for (size_t i = 0; i < selector->n_pids; i++)
        if (selector->pids[i] == (uint32_t)pid)
            return true;
    return selector->n_pids == 0;
}

bool selector_matches(const Selector *selector, const Origin *origin) {
    /* The kernel cuts a name short, so a longer one matches by what is left. */
    return selector_has_pid(selector, origin->pid) && (!selector->tid || selector->tid == origin->tid) &&
           (!selector->comm || strncmp(selector->comm, origin->comm, COMM_BYTES - 1) == 0) &&
           (!selector->cgroup || (origin->cgroup && cgroup_is_within(origin->cgroup, selector->cgroup)));
}
