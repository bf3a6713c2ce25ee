#include "gate.h"

#include <bpf/bpf.h>

#include "descriptor.h"
#include "lock.h"

struct Gate {
    struct profd_bpf *programs;
    GMutex inspection_lock;
};

Gate *gate_new(struct profd_bpf *programs) {
    return g_memdup2(&(Gate){programs}, sizeof(Gate));
}

static int read_head(Gate *gate, int fd, struct record *head) {
    LOCK_SCOPE(&gate->inspection_lock);
    ssize_t n_read = read(fd, head, RECORD_HEAD_BYTES);

    return n_read == RECORD_HEAD_BYTES ? (int)head->weight : -ESRCH;
}

int gate_inspect(Gate *gate, pid_t pid, struct record *head) {
    scoped_fd fd = pid > 0 ? programs_iterate(gate->programs->progs.on_inspection, pid, 0) : -1;

    return read_head(gate, fd, head);
}

void gate_visit(Gate *gate, void (*visit)(void *context, const struct record *head), void *context) {
    scoped_fd fd = programs_iterate(gate->programs->progs.on_inspection, 0, 0);
    struct record head;

    for (int verdict; (verdict = read_head(gate, fd, &head)) >= 0;)
        if (verdict == VERDICT_ADMITTED || verdict == VERDICT_UNKNOWN)
            visit(context, &head);
}

bool gate_has_rules(const Gate *gate) {
    return gate->programs->bss->has_rules;
}

void gate_reset(Gate *gate, bool has_rules) {
    int fd = bpf_map__fd(gate->programs->maps.verdicts);
    struct cgroups key;

    gate->programs->bss->has_rules = has_rules;
    for (size_t n_left = bpf_map__max_entries(gate->programs->maps.verdicts);
         n_left && bpf_map_get_next_key(fd, NULL, &key) == 0; n_left--)
        bpf_map_delete_elem(fd, &key);
}

void gate_judge(Gate *gate, struct cgroups cgroups, enum verdict verdict) {
    bpf_map_update_elem(bpf_map__fd(gate->programs->maps.verdicts), &cgroups, &(uint32_t){verdict}, BPF_ANY);
}
