#include "ring.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

int ring_open(Ring *ring, const struct bpf_map *map, int epoll_fd) {
    size_t size_bytes = bpf_map__max_entries(map);
    int fd = bpf_map__fd(map);

    void *consumed = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (consumed == MAP_FAILED)
        return -errno;
    *ring = (Ring){.consumed = consumed, .size_bytes = size_bytes};
    void *produced = mmap(NULL, getpagesize() + 2 * size_bytes, PROT_READ, MAP_SHARED, fd, getpagesize());
    if (produced == MAP_FAILED)
        return -errno;
    ring->produced = produced;
    return epoll_fd >= 0 &&
                   epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0
               ? -errno
               : 0;
}

void ring_close(Ring *ring) {
    if (ring->consumed)
        munmap(ring->consumed, getpagesize());
    if (ring->produced)
        munmap((void *)ring->produced, getpagesize() + 2 * ring->size_bytes);
}

const struct record *ring_peek(Ring *ring, size_t *ret_size_bytes) {
    while (ring->taken != __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE)) {
        const char *entry = (const char *)ring->produced + getpagesize() + ring->taken % ring->size_bytes;
        uint32_t header = __atomic_load_n((const uint32_t *)entry, __ATOMIC_ACQUIRE);

        if (header & BPF_RINGBUF_BUSY_BIT)
            break;
        *ret_size_bytes = header & ~BPF_RINGBUF_DISCARD_BIT;
        if (!(header & BPF_RINGBUF_DISCARD_BIT))
            return (const struct record *)(entry + BPF_RINGBUF_HDR_SZ);
        ring_take(ring, *ret_size_bytes);
    }
    return NULL;
}

void ring_take(Ring *ring, size_t size_bytes) {
    ring->taken += (BPF_RINGBUF_HDR_SZ + size_bytes + 7) / 8 * 8;
}

void ring_release(Ring *ring) {
    __atomic_store_n(ring->consumed, ring->taken, __ATOMIC_RELEASE);
}

bool ring_is_crowded(const Ring *ring) {
    return ring->taken - *ring->consumed > ring->size_bytes / 2;
}
