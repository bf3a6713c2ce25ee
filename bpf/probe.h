/* What the daemon tells the program of each uprobe, and what that reports back. */
#pragma once

#include <linux/types.h>

enum {
    MAX_JVMS = 1024,
    MAX_LIVE_BLOCKS = 1 << 15,
};

/* The function that is probed, by where its arguments are. */
enum probe_role {
    ROLE_NONE,
    ROLE_MALLOC,         /* size */
    ROLE_NEW,            /* size; it may call malloc */
    ROLE_CALLOC,         /* count, size */
    ROLE_REALLOC,        /* block, size */
    ROLE_REALLOCARRAY,   /* block, count, size */
    ROLE_MEMALIGN,       /* alignment, size */
    ROLE_POSIX_MEMALIGN, /* result, alignment, size */
    ROLE_FREE,           /* block */
    ROLE_RETURN,         /* from any of those that allocate, but for operator new */
    ROLE_EXIT,           /* an instruction by which operator new returns */
    ROLE_NEW_TLAB,       /* class, object, TLAB size, size, thread */
    ROLE_OUTSIDE_TLAB,   /* class, object, size */
};

union probe_cookie {
    struct {
        __u16 role;
        __u16 owner;   /* the index of a sampler or, for a JVM, of its cost */
        __u16 cost_ns; /* of a hit, to the thread that makes it */
        __u16 detail;  /* the sampler's generation, or where a JVM's thread counts its bytes */
    };
    __u64 bits;
};

/* A sampled block that has not been freed. Its value in the map is the time of its sample. */
struct live_block {
    __u64 address;
    __u32 pid; /* as the kernel numbers it */
    __u32 sampler;
};
