#include "origin.h"

Origin *origin_new(const struct record *record, Labels *labels, Module *program) {
    Origin *origin = g_atomic_rc_box_new(Origin);

    *origin = (Origin){
        .pid = (pid_t)record->pid,
        .tid = (pid_t)record->tid,
        .start_time_ns = record->start_time_ns,
        .owner = record->owner,
        .labels = labels_ref(labels),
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

    labels_unref(origin->labels);
    module_unref(origin->program);
}

void origin_unref(Origin *origin) {
    if (origin)
        g_atomic_rc_box_release_full(origin, origin_clear);
}

Origin *origin_renew(Origin **origin, const struct record *record, Labels *labels, Module *program) {
    Origin *old = *origin;

    if (old && old->labels == labels && old->program == program && old->start_time_ns == record->start_time_ns &&
        old->owner.uid == record->owner.uid && old->owner.gid == record->owner.gid &&
        strncmp(old->comm, record->comm, COMM_BYTES) == 0 && strncmp(old->thread, record->thread, COMM_BYTES) == 0)
        return old;
    *origin = origin_new(record, labels, program);
    origin_unref(old);
    return *origin;
}
