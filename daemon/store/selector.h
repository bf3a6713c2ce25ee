/* Which samples a request is about, and may be. */
#pragma once

#include "origin.h"

/* Who is asking. All zeros is root. */
typedef struct {
    uid_t uid;
    gid_t gid;
    bool reads_all; /* profiles, but no more than those */
} Viewer;

/* Whether the viewer may probe a process and read its memory. */
static inline bool viewer_owns(const Viewer *viewer, struct owner owner) {
    return !viewer->uid || (viewer->uid == owner.uid && (owner.gid == NO_ID || viewer->gid == owner.gid));
}

static inline bool viewer_sees(const Viewer *viewer, struct owner owner) {
    return viewer->reads_all || viewer_owns(viewer, owner);
}

/* A zero or NULL field selects everything. */
typedef struct {
    Viewer viewer;
    const uint32_t *pids;
    size_t n_pids;
    pid_t tid;
    const char *comm;
    const char *cgroup;
    const char *unit;
    const char *container;
} Selector;

bool selector_has_pid(const Selector *selector, pid_t pid);
bool selector_matches(const Selector *selector, const Origin *origin);
