/* Which process is meant, and safe ways into its /proc directory: its number may by now be another's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    pid_t tid; /* a thread that ran lately, since the first one may have ended */
    uint64_t start_time_ns;
    uint64_t exec_id;
    uint64_t start_stack; /* 0 while only the PID is known */
} Identity;

/* Fills in the start time and the stack of whatever has the PID now. */
bool identity_read(Identity *identity);

/* A thread of a process that has not ended, the first if it can be, or -1. */
pid_t identity_find_thread(pid_t pid);

/* Opens an entry of the process's /proc directory. Fails with -ESRCH if it has ended or runs another program. */
int identity_open(const Identity *identity, const char *name, int flags);

/* The whole of such an entry, or NULL. */
char *identity_load(const Identity *identity, const char *name);

/* Whether the process has not ended, whatever it runs now. */
bool identity_is_alive(pid_t pid, uint64_t start_time_ns);
