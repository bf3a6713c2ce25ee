#include "selector.h"

#include "cgroup.h"

bool selector_has_pid(const Selector *selector, pid_t pid) {
    for (size_t i = 0; i < selector->n_pids; i++)
        if (selector->pids[i] == (uint32_t)pid)
            return true;
    return selector->n_pids == 0;
}

static bool is_in_cgroup(const Origin *origin, const char *ancestor) {
    const char *path = labels_get(origin->labels, LABEL_CGROUP);

    return path && cgroup_is_within(path, ancestor);
}

bool selector_matches(const Selector *selector, const Origin *origin) {
    /* The kernel cuts a name short, so a longer one matches by what is left. */
    return viewer_sees(&selector->viewer, origin->owner) && selector_has_pid(selector, origin->pid) &&
           (!selector->tid || selector->tid == origin->tid) &&
           (!selector->comm || strncmp(selector->comm, origin->comm, COMM_BYTES - 1) == 0) &&
           (!selector->cgroup || is_in_cgroup(origin, selector->cgroup)) &&
           (!selector->unit || labels_match_unit(origin->labels, selector->unit)) &&
           (!selector->container || labels_match_container(origin->labels, selector->container));
}
