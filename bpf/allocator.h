/* Calls to a native allocator: their sizes, which of them are made within another, and the blocks that live on. */
#pragma once

#include "probe.h"
#include "thinning.h"

enum {
    MAX_NESTING_BYTES = 512, /* of stack between a function and the one that it hands its work to */
    MAX_PADDING_BYTES = 64,
    N_CALL_SITES = 256, /* for `live`, each is thinned on its own, so that a slow leak is not drowned */
    CALL_SITE_SLOWDOWN = 32,
};

#define MAX_BLOCK_BYTES (1ULL << 40)

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_LIVE_BLOCKS);
    __type(key, struct live_block);
    __type(value, __u64);
} live_blocks SEC(".maps");

/* Sampled calls of operator new that were not seen to return. */
__u64 n_unseen_exits[MAX_SAMPLERS];

static __always_inline __u64 product(__u64 a, __u64 b) {
    return a < MAX_BLOCK_BYTES && b < MAX_BLOCK_BYTES && (a < 1 << 23 || b < 1 << 23) ? a * b : 0;
}

static __always_inline struct call read_call(const struct machine_call *at, enum probe_role role) {
    struct call call = {.pc = at->pc, .sp = at->sp, .size_bytes = at->arguments[0], .slack_bytes = MAX_PADDING_BYTES};

    if (role == ROLE_CALLOC) {
        call.size_bytes = product(at->arguments[0], at->arguments[1]);
    } else if (role == ROLE_REALLOC) {
        call.size_bytes = at->arguments[1];
    } else if (role == ROLE_REALLOCARRAY) {
        call.size_bytes = product(at->arguments[1], at->arguments[2]);
    } else if (role == ROLE_MEMALIGN) {
        call.size_bytes = at->arguments[1];
        call.slack_bytes += at->arguments[0];
    } else if (role == ROLE_POSIX_MEMALIGN) {
        call.size_bytes = at->arguments[2];
        call.slack_bytes += at->arguments[1];
        call.result = at->arguments[0];
    }
    if (call.size_bytes >= MAX_BLOCK_BYTES)
        call.size_bytes = 0;
    return call;
}

/*
 * With no probe on returns, a call is taken to be within the one before if it asks another function for the same, from
 * a little further down the stack, while the first one's return address is still in place.
 */
static __always_inline __u64 weigh_allocation(struct call *outer, struct call call, enum probe_role role) {
    bool is_inner = outer->sp - call.sp <= MAX_NESTING_BYTES && call.pc != outer->pc &&
                    call.size_bytes - outer->size_bytes <= outer->slack_bytes &&
                    read_word(outer->sp) == outer->return_address;

    outer->sp = 0;
    if (role != ROLE_MALLOC) {
        call.return_address = read_word(call.sp);
        *outer = call;
    }
    return is_inner ? 0 : call.size_bytes;
}

static __always_inline struct live_block live_block_at(__u64 address, __u32 sampler) {
    return (struct live_block){address, bpf_get_current_pid_tgid() >> 32, sampler};
}

static __always_inline void note_free(__u64 address, __u32 sampler) {
    struct live_block block = live_block_at(address, sampler);

    /* Nearly all are absent, and a look-up takes no lock. */
    if (address && bpf_map_lookup_elem(&live_blocks, &block))
        bpf_map_delete_elem(&live_blocks, &block);
}

static __always_inline void note_return(struct call *outer, const struct machine_call *at, __u32 sampler) {
    if (!outer->sp || at->sp <= outer->sp)
        return;
    outer->sp = 0;
    if (!outer->sample_ns)
        return;
    struct live_block block = live_block_at(!outer->result    ? at->result
                                            : (int)at->result ? 0
                                                              : read_word(outer->result),
                                            sampler);
    if (block.address && bpf_map_update_elem(&live_blocks, &block, &outer->sample_ns, BPF_ANY))
        count(KERNEL_BLOCKS_LOST, 1);
}

/* The search for exits can lead to code that other calls end in too. */
static __always_inline void note_exit(struct call *outer, struct machine_call at, __u32 sampler) {
    if (at.sp != outer->sp)
        return;
    at.sp += sizeof(__u64);
    note_return(outer, &at, sampler);
}

/*
 * With probes on returns, a call is within another exactly if that has not returned. But operator new can leave unseen,
 * as by an exception, and its return address is then soon overwritten.
 */
static __always_inline bool begin_tracked_call(struct call *outer, struct call call, __u64 sampler) {
    if (outer->sp - call.sp <= MAX_NESTING_BYTES * 8 && call.pc != outer->pc &&
        (!outer->return_address || read_word(outer->sp) == outer->return_address)) {
        if (call.sp == outer->sp && !call.return_address)
            outer->return_address = 0;
        return false;
    }
    if (outer->sp && outer->return_address && outer->sample_ns)
        __sync_fetch_and_add(&n_unseen_exits[sampler], 1);
    *outer = call;
    return true;
}

/* Wrappers share a return address, but seldom the depth of the stack and the size as well. */
static __always_inline __u64 call_site_of(const struct call *call) {
    __u64 size_class = (call->size_bytes >= 1 << 7) + (call->size_bytes >= 1 << 11) + (call->size_bytes >= 1 << 15);

    return ((read_word(call->sp) + (call->sp % PAGE_BYTES << 20) + (size_class << 40)) * 0x9e3779b97f4a7c15 >> 40) %
           N_CALL_SITES;
}
