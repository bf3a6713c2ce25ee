/*
 * What each of a JVM's slow allocations stands for.
 *
 * A thread allocates from a buffer (TLAB), unseen, until an object does not fit. The first such object is a fair pick
 * by size, and stands for the room that the buffer had. Later ones, which the JVM puts outside the buffer, are not fair
 * picks. An object that is larger than the room is always seen, and stands for itself. The thread's own count of its
 * bytes tells what all this leaves out, which is spread over the picks that follow.
 */
#pragma once

#include "kernel.h"

enum {
    DEBT_SPREAD = 8,  /* picks */
    FULL_WITHIN = 32, /* a buffer counts as full when all but this part is used */
};

struct tlab {
    __u64 allocated; /* the thread's count at the last refill */
    __u64 room;
    __u64 usual_room;
    __u64 due;  /* the weight of this buffer's pick; 0 once that has been made */
    __s64 debt; /* bytes allocated, less the weights given */
};

static __always_inline __u64 tlab_weigh(struct tlab *tlab, __u64 size) {
    __u64 weight = size;

    if (size < tlab->room) {
        weight = tlab->due;
        tlab->due = 0;
    }
    tlab->debt -= weight;
    return weight;
}

static __always_inline __u64 tlab_weigh_refill(struct tlab *tlab, __u64 size, __u64 buffer_bytes, __u64 allocated) {
    __u64 used = tlab->usual_room && allocated > tlab->allocated ? allocated - tlab->allocated : 0;

    tlab->allocated = allocated;
    tlab->debt += used;
    /* A collection took the buffer early, so this object is no fair pick. It is all there is of a quiet thread. */
    if (tlab->due && used + size < tlab->room - tlab->room / FULL_WITHIN)
        tlab->due = tlab->debt > (__s64)tlab->usual_room ? used : 0;
    __u64 weight = tlab_weigh(tlab, size);

    __u64 room = buffer_bytes > size ? buffer_bytes - size : 1;
    tlab->room = room;
    tlab->usual_room = room > tlab->usual_room ? room : tlab->usual_room - (tlab->usual_room - room) / DEBT_SPREAD;
    /* Fixed now, so that it cannot depend on which object the pick turns out to be. */
    __u64 share = /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): usual_room is at least room */
        (__u64)(tlab->debt < 0 ? -tlab->debt : tlab->debt) / DEBT_SPREAD * (room * 256 / tlab->usual_room) / 256;
    tlab->due = tlab->debt >= 0 ? room + share : room - (share < room / 2 ? share : room / 2);
    return weight;
}
