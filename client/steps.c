#include "steps.h"

Steps steps_find(const Profile *profile) {
    uint64_t first_ms = UINT64_MAX, last_ms = 0, step_ms = 0, before_ms = 0;

    for (size_t i = 0; i < profile->message->n_samples + profile->n_sieved; i++) {
        int64_t time_ms = profile_label_number(profile, profile->message->samples[i], "time_ms");
        if (time_ms <= 0 || time_ms > INT64_MAX / 1000000)
            return (Steps){.count = 1};
        /* The greatest divisor that all their distances have. */
        for (uint64_t other = i ? ABS(time_ms - (int64_t)before_ms) : 0, rest; other; other = rest) {
            rest = step_ms % other;
            step_ms = other;
        }
        before_ms = time_ms;
        first_ms = MIN(first_ms, before_ms);
        last_ms = MAX(last_ms, before_ms);
    }
    return (Steps){first_ms, step_ms, step_ms ? (last_ms - first_ms) / step_ms + 1 : 1};
}
