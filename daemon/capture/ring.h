/* The reading end of a BPF ring. Unlike libbpf's, it can look at a record without taking it, so rings can be merged. */
#pragma once

#include <bpf/libbpf.h>

#include "record.h"

typedef struct {
    unsigned long *consumed;
    const unsigned long *produced; /* the data follow in the next page, twice over, so that no record wraps */
    size_t size_bytes;
    unsigned long taken;
} Ring;

/* The ring is added to `epoll_fd`, unless that is negative. */
int ring_open(Ring *ring, const struct bpf_map *map, int epoll_fd);
void ring_close(Ring *ring);

/* The oldest record, or NULL if there is none or it is still being written. */
const struct record *ring_peek(Ring *ring, size_t *ret_size_bytes);

/* A record that has been taken stays in place until the next release. */
void ring_take(Ring *ring, size_t size_bytes);
void ring_release(Ring *ring);

/* Whether what has been taken and not released fills much of it. */
bool ring_is_crowded(const Ring *ring);
