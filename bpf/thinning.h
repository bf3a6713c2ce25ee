/*
 * Sampling by weight at a bounded rate. An event is kept with a chance of its weight over the mean, and then stands for
 * the mean. The mean follows the load, but never depends on the event that it judges, so the sum stays unbiased.
 */
#pragma once

#include "draft.h"

enum {
    N_THINNERS = 4096, /* streams that share one are only thinned more */
    MAX_MEAN = 1 << 30,
    QUIET_INTERVALS = 4,
};

struct thinner {
    __u64 mean;
    __u64 kept_ns;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, N_THINNERS);
    __type(key, __u32);
    __type(value, struct thinner);
} thinners SEC(".maps");

/*
 * The weight that the event stands for, or 0 to drop it. One in about `interval_ns` is kept of each stream. The time
 * may be a little early.
 */
VERIFIED_ONCE __u64 thin(__u64 stream, __u64 weight, __u64 time_ns, __u64 interval_ns) {
    __u32 index = (stream * 0x9e3779b97f4a7c15 >> 40) % N_THINNERS;
    struct thinner *thinner = bpf_map_lookup_elem(&thinners, &index);

    if (!thinner || !weight)
        return 0;
    __u64 mean = thinner->mean;
    __u64 quiet_ns = time_ns > thinner->kept_ns ? time_ns - thinner->kept_ns : 0;
    if (quiet_ns > QUIET_INTERVALS * interval_ns)
        mean /= quiet_ns / (QUIET_INTERVALS * interval_ns);
    if (weight < mean && bpf_get_prandom_u32() * mean >> 32 >= weight)
        return 0;
    time_ns = now_ns();
    quiet_ns = time_ns - thinner->kept_ns;
    /* Half of all random gaps are below 0.7 of their mean. */
    thinner->mean = quiet_ns < interval_ns * 7 / 10 && mean < MAX_MEAN ? mean + mean / 8 + 1 : mean - mean / 9;
    thinner->kept_ns = time_ns;
    return weight > mean ? weight : mean;
}

/* The time between samples of a kind that is always on, which a request can shorten for its own processes. */
VERIFIED_ONCE __u64 wanted_interval_ns(__u64 kind, __u64 usual_ns, const struct record *record) {
    if (kind >= N_KINDS || !n_requests[kind])
        return usual_ns;
    for (int i = 1; record && i < MAX_SAMPLERS; i++)
        if (samplers[i].kind == kind && samplers[i].period_ns < usual_ns && sampler_wants(&samplers[i], record))
            usual_ns = samplers[i].period_ns;
    return usual_ns;
}
