#include "recording.h"

#include <sys/eventfd.h>

enum {
    RECORDING_BATCH_BYTES = 4 << 20,
    MAX_CHANGES = 4096, /* far more than can be probed */
};

bool recording_covers(const Recording *recording, pid_t pid, const uint32_t *commands) {
    bool is_of_command = !recording->command;

    for (int i = 0; i < MAX_COMMANDS; i++)
        is_of_command |= commands[i] == recording->command;
    return is_of_command && selector_has_pid(&recording->selector, pid);
}

bool recording_wants(const Recording *recording, const struct record *record, const Origin *origin) {
    /* Only timers are a request's own. For other triggers it raises the rate of the samples that everyone gets. */
    bool is_shared = record->sampler == 0 && record->kind != KIND_CPU && !recording->is_only_native;

    return record->kind == recording->kind->id && (is_shared || record->sampler == recording->sampler) &&
           record->time_ns >= recording->since_ns && record->time_ns < recording->until_ns &&
           recording_covers(recording, origin->pid, record->commands) && selector_matches(&recording->selector, origin);
}

void recording_note_change(Recording *recording, Change change) {
    GArray *changes = recording->changes;

    if (changes->len == MAX_CHANGES ||
        (changes->len && g_array_index(changes, Change, changes->len - 1).pid == change.pid))
        return;
    g_array_append_val(changes, change);
    eventfd_write(recording->changes_fd, 1);
}

Store *recording_collect(Recording *recording) {
    return store_state(recording->store).size_bytes < RECORDING_BATCH_BYTES ? NULL : store_split(recording->store);
}
