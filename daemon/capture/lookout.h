/* Looks at threads, running or not, without stopping them. Nothing here waits for a target. Any thread may call. */
#pragma once

#include "programs.h"

#include "look.h"

typedef struct Lookout Lookout;

int lookout_new(struct profd_bpf *programs, Lookout **ret);
void lookout_free(Lookout *lookout);

/* A process, with its threads at one moment. */
typedef struct {
    struct record head; /* of one of its threads */
    GArray *entries;    /* of struct roll_entry */
} Roster;

/* Of Roster, counted by reference: the processes with these PIDs, or with none, all that the daemon may see. */
GPtrArray *lookout_call_roll(Lookout *lookout, const uint32_t *pids, size_t n_pids);
Roster *roster_ref(Roster *roster);
void roster_unref(Roster *roster);

/* The thread with a number by which its own process knows it, or NULL. */
const struct roll_entry *roster_find_inner(const Roster *roster, uint32_t inner_tid);

typedef struct {
    struct look look;
    struct record record;
    uint64_t kernel_frames[MAX_KERNEL_FRAMES];
} Glance;

/* A descriptor that is good for one glance at a thread. Making it takes longer than the glance. */
int lookout_aim(const Lookout *lookout, pid_t tid);

/* Fails with -ESRCH if the thread has ended, or may not be seen. */
int lookout_glance(Lookout *lookout, int fd, Glance *glance);

/*
 * Samples the thread that a glance found on a CPU, by interrupting that CPU. It replaces the glance's record and gives
 * the bytes of its regions, for the caller to free. False if the thread has left meanwhile.
 */
bool lookout_interrupt(Lookout *lookout, Glance *glance, uint8_t **ret_bytes);

uint32_t lookout_stack_limit_bytes(const Lookout *lookout);
