/*
 * The locks of native code. Conditions, semaphores and joins wait on a futex too, so a lock is known by what its futex
 * holds, which needs no symbols, or else by the function that waits.
 */
#pragma once

#include "lock_wait.h"
#include "lookout.h"
#include "process.h"
#include "stack.h"

/* Whether a thread is asleep in a system call by which locks wait. */
bool native_lock_is_possible(const Glance *glance);

/* Whether that wait has no time limit. */
bool native_lock_is_endless(const Glance *glance);

/* Call it right after the glance. It leaves `wait` as it is if it finds no lock. */
void native_lock_read(const Glance *glance, Process *process, const Roster *roster, LockWait *wait);

/* The same, once the stack is known. It also finds locks that record no holder, or have just been released. */
void native_lock_name(const Glance *glance, Process *process, const Roster *roster, const Stack *stack, LockWait *wait);
