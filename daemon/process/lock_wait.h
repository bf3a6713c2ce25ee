/* A thread's wait for a lock. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *class;           /* NULL if it waits for none */
    uint32_t inner_holder; /* the thread, as its own process numbers it, or 0 if that is unknown */
    char *holder_name;     /* if the runtime has a better one than the kernel's */
    bool is_endless;       /* only the holder can end it: it has no time limit */
} LockWait;

static inline void lock_wait_clear(LockWait *wait) {
    g_free(wait->class);
    g_free(wait->holder_name);
    *wait = (LockWait){0};
}
