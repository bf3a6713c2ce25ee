/* Which monitor, or lock of java.util.concurrent, a thread waits for, and who holds it. */
#pragma once

#include "jvm.h"
#include "lock_wait.h"
#include "stack.h"

typedef struct JavaLocks JavaLocks;

JavaLocks *java_locks_new(Jvm *jvm);
void java_locks_free(JavaLocks *locks);

/* For a thread that is asleep, with or without a time limit. It leaves `wait` as it is if it finds no lock. */
void java_locks_read(JavaLocks *locks, uint32_t inner_tid, bool is_endless, LockWait *wait);

/* Whether a sleeping thread's stack is that of a wait for one, for when the wait has ended before it could be read. */
bool java_locks_is_on_stack(const Stack *stack);

/* The name that Java has for a thread, which the kernel cuts short, or NULL. */
char *java_locks_thread_name(JavaLocks *locks, uint32_t inner_tid);
