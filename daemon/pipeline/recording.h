/* The samples that one request collects from now on. */
#pragma once

#include "kind.h"
#include "store.h"

/* A process that is new, or has mapped a file. */
typedef struct {
    pid_t pid;
    uint64_t time_ns;
} Change;

typedef struct {
    /* What is asked for. */
    const Kind *kind;
    Selector selector;
    pid_t command_pid;     /* if not 0, only this process and those that it starts */
    unsigned frequency_hz; /* 0 for the usual rate */
    bool probes_native;    /* it places probes on allocators */
    bool is_only_native;   /* and wants no Java allocations */

    /* The pipeline's. */
    uint32_t command;
    int sampler;
    struct sampler_settings *shared; /* with BPF, while it has a sampler */
    uint64_t since_ns;
    uint64_t until_ns;
    Store *store;
    struct Patrol *patrol;    /* if it is of waits */
    GArray *changes;          /* of its processes, if it places probes */
    int changes_fd;           /* readable when there are some */
    const char *jvm_obstacle; /* why a JVM of its command had no allocation samples */
} Recording;

/* Whether it is about a process, given the commands that this descends from. */
bool recording_covers(const Recording *recording, pid_t pid, const uint32_t *commands);

bool recording_wants(const Recording *recording, const struct record *record, const Origin *origin);

void recording_note_change(Recording *recording, Change change);

/* Hands over its samples so far if they have grown large, or else returns NULL. */
Store *recording_collect(Recording *recording);
