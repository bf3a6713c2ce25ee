/* The steps of time that a profile's samples are in, if they have the label `time_ms`. */
#pragma once

#include "profile.h"

typedef struct {
    uint64_t first_ms;
    uint64_t step_ms; /* 0 if it has no times, or only one */
    uint64_t count;
} Steps;

Steps steps_find(const Profile *profile);

static inline uint64_t steps_index(Steps steps, const Profile *profile, const Pprof__Sample *sample) {
    return steps.step_ms ? (profile_label_number(profile, sample, "time_ms") - steps.first_ms) / steps.step_ms : 0;
}
