#include "snapshot.h"

#include <errno.h>

#include "descriptor.h"

enum {
    MAX_CHASES = 4, /* of a thread that keeps leaving its CPU and coming back */
    PAGE_BYTES = 4096,
};

static bool memory_read(__u64 process, __u64 address, void *buffer, __u32 size_bytes) {
    return process_read((Process *)process, address, buffer, size_bytes) == size_bytes;
}

static __u64 memory_find_end(__u64 process, __u64 address, __u64 otherwise) {
    return otherwise;
}

#define VERIFIED_ONCE static
#include "regions.h"

/* As in BPF, what cannot be read is zero, and costs only its own page. */
static void copy_region(Process *process, struct stack_region region, uint8_t *bytes) {
    for (size_t n_done = 0; n_done < region.size_bytes;) {
        n_done += process_read(process, region.start + n_done, bytes + n_done, region.size_bytes - n_done);
        size_t n_skipped = MIN(PAGE_BYTES - (region.start + n_done) % PAGE_BYTES, region.size_bytes - n_done);
        memset(bytes + n_done, 0, n_skipped);
        n_done += n_skipped;
    }
}

static void copy_stack(Snapshot *snapshot, Process *process, uint32_t limit_bytes) {
    struct record *record = &snapshot->glance.record;
    size_t size_bytes = 0;

    regions_find((__u64)process, snapshot->glance.look.hints, limit_bytes, record);
    for (int i = 0; i < MAX_REGIONS; i++)
        size_bytes += record->regions[i].size_bytes;
    uint8_t *next = snapshot->bytes = g_malloc(size_bytes);
    for (int i = 0; i < MAX_REGIONS; next += record->regions[i++].size_bytes)
        copy_region(process, record->regions[i], next);
}

/* Fails with -EAGAIN if the thread was on a CPU, and has left it. */
static int try_once(Snapshot *snapshot, Lookout *lookout, Process *process, pid_t tid, SnapshotFilter filter) {
    scoped_fd first_fd = lookout_aim(lookout, tid);
    scoped_fd second_fd = lookout_aim(lookout, tid);
    Glance *glance = &snapshot->glance;
    Glance later;

    if (lookout_glance(lookout, first_fd, glance) < 0 || glance->record.pid != (uint32_t)process->identity.pid ||
        !process_matches(process, &glance->record))
        return -ESRCH;
    if (filter && !filter(glance))
        return -ENODATA;
    if (glance->look.state == TASK_ON_CPU) {
        snapshot->is_interrupted = lookout_interrupt(lookout, glance, &snapshot->bytes);
        return !snapshot->is_interrupted ? -EAGAIN : process_matches(process, &glance->record) ? 0 : -ESRCH;
    }
    if ((glance->record.flags & (RECORD_USER | RECORD_32_BIT)) != RECORD_USER)
        return 0;
    copy_stack(snapshot, process, lookout_stack_limit_bytes(lookout));
    snapshot->may_be_torn =
        lookout_glance(lookout, second_fd, &later) < 0 || later.look.first_stillness != glance->look.stillness;
    return 0;
}

int snapshot_take(Snapshot *snapshot, Lookout *lookout, Process *process, pid_t tid, SnapshotFilter filter) {
    snapshot->bytes = NULL;
    snapshot->is_interrupted = snapshot->may_be_torn = false;
    int r = try_once(snapshot, lookout, process, tid, filter);
    if (r != -EAGAIN)
        return r;
    for (int i = 1; i < MAX_CHASES && r == -EAGAIN; i++)
        r = try_once(snapshot, lookout, process, tid, NULL);
    if (r == -EAGAIN) {
        snapshot->glance.record.flags &= ~RECORD_USER;
        snapshot->glance.record.n_kernel_frames = 0;
    }
    /* The first glance is the fair one. The stack is that at which its run has just ended. */
    snapshot->glance.look.state = TASK_ON_CPU;
    snapshot->glance.look.mark = 0;
    return r == -EAGAIN ? 0 : r;
}

void snapshot_clear(Snapshot *snapshot) {
    g_clear_pointer(&snapshot->bytes, g_free);
}
