#include "lookout.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "cursor.h"
#include "descriptor.h"
#include "lock.h"
#include "ring.h"

enum {
    CHUNK_BYTES = 32 * 1024 /* the kernel's buffer for an iterator */
};

struct Lookout {
    struct profd_bpf *programs;
    GMutex lock;
    Ring ring;
};

int lookout_new(struct profd_bpf *programs, Lookout **ret) {
    Lookout *lookout = g_memdup2(&(Lookout){programs}, sizeof(Lookout));
    int r = ring_open(&lookout->ring, programs->maps.interruptions, -1);

    if (r < 0)
        lookout_free(lookout);
    else
        *ret = lookout;
    return r;
}

void lookout_free(Lookout *lookout) {
    if (lookout)
        ring_close(&lookout->ring);
    g_free(lookout);
}

Roster *roster_ref(Roster *roster) {
    return g_atomic_rc_box_acquire(roster);
}

static void roster_clear(void *roster) {
    g_array_unref(((Roster *)roster)->entries);
}

void roster_unref(Roster *roster) {
    if (roster)
        g_atomic_rc_box_release_full(roster, roster_clear);
}

const struct roll_entry *roster_find_inner(const Roster *roster, uint32_t inner_tid) {
    for (guint i = 0; i < roster->entries->len; i++)
        if (g_array_index(roster->entries, struct roll_entry, i).inner_tid == inner_tid)
            return &g_array_index(roster->entries, struct roll_entry, i);
    return NULL;
}

static void read_roll(Lookout *lookout, pid_t pid, GByteArray *bytes) {
    scoped_fd fd = programs_iterate(lookout->programs->progs.on_roll_call, pid, 0);
    LOCK_SCOPE(&lookout->lock);

    lookout->programs->bss->roll.tgid = 0;
    for (ssize_t n_read = 1; n_read > 0;) {
        guint size = bytes->len;
        n_read = read(fd, g_byte_array_set_size(bytes, size + CHUNK_BYTES)->data + size, CHUNK_BYTES);
        g_byte_array_set_size(bytes, size + MAX(n_read, 0));
    }
}

static Roster *find_roster(GPtrArray *rosters, GHashTable *by_pid, const struct record *head) {
    Roster *roster = g_hash_table_lookup(by_pid, GUINT_TO_POINTER(head->pid));

    if (!roster) {
        roster = g_atomic_rc_box_new0(Roster);
        memcpy(&roster->head, head, RECORD_HEAD_BYTES);
        roster->entries = g_array_new(FALSE, FALSE, sizeof(struct roll_entry));
        g_hash_table_insert(by_pid, GUINT_TO_POINTER(head->pid), roster);
        g_ptr_array_add(rosters, roster);
    }
    return roster;
}

static bool is_repeated(const uint32_t *pids, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (pids[i] == pids[index])
            return true;
    return false;
}

GPtrArray *lookout_call_roll(Lookout *lookout, const uint32_t *pids, size_t n_pids) {
    GPtrArray *rosters = g_ptr_array_new_with_free_func((GDestroyNotify)roster_unref);
    g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    const struct roll_entry *entry;
    Roster *roster = NULL;

    for (size_t i = 0; i < MAX(n_pids, 1); i++)
        if (!n_pids || (pids[i] && !is_repeated(pids, i)))
            read_roll(lookout, n_pids ? (pid_t)pids[i] : 0, bytes);
    for (Cursor roll = cursor_make(bytes->data, bytes->len);
         (entry = (const void *)cursor_take(&roll, sizeof *entry));) {
        const struct record *head = entry->tid ? NULL : (const void *)cursor_take(&roll, RECORD_HEAD_BYTES);
        if (head)
            roster = find_roster(rosters, by_pid, head);
        else if (roster)
            g_array_append_vals(roster->entries, entry, 1);
    }
    return rosters;
}

int lookout_aim(const Lookout *lookout, pid_t tid) {
    return programs_iterate(lookout->programs->progs.on_look, 0, tid);
}

int lookout_glance(Lookout *lookout, int fd, Glance *glance) {
    LOCK_SCOPE(&lookout->lock);

    return read(fd, glance, sizeof *glance) == sizeof *glance ? 0 : -ESRCH;
}

bool lookout_interrupt(Lookout *lookout, Glance *glance, uint8_t **ret_bytes) {
    uint64_t tid = glance->record.tid;
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &tid, .ctx_size_in = sizeof tid, .flags = BPF_F_TEST_RUN_ON_CPU,
                .cpu = glance->look.cpu);
    size_t size_bytes;
    LOCK_SCOPE(&lookout->lock);

    bpf_prog_test_run_opts(bpf_program__fd(lookout->programs->progs.on_interruption), &options);
    const struct record *record = ring_peek(&lookout->ring, &size_bytes);
    if (!record)
        return false;
    size_t frames_bytes = record->n_kernel_frames * sizeof(uint64_t);
    glance->record = *record;
    memcpy(glance->kernel_frames, record + 1, frames_bytes);
    *ret_bytes = g_memdup2((const uint8_t *)(record + 1) + frames_bytes, size_bytes - sizeof *record - frames_bytes);
    ring_take(&lookout->ring, size_bytes);
    ring_release(&lookout->ring);
    return true;
}

uint32_t lookout_stack_limit_bytes(const Lookout *lookout) {
    return lookout->programs->bss->stack_limit_bytes;
}
