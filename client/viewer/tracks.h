/* A profile's weight over time, for the page's timeline. */
#pragma once

#include "sheet.h"

/* Bins of time, each `step_ms` long. */
typedef struct {
    int64_t since_ms;
    int64_t step_ms;
    int64_t count;
} Bins;

/* Those that cover a profile's window, in whole steps of its own. There are none if its samples have no times. */
Bins tracks_choose_bins(const Profile *profile, int64_t step_ms);

/* Has `type`, `unit` and `values`. With `with_lanes`, it also has the same for its heaviest threads, under "lanes". */
json_t *tracks_report(const Profile *profile, Bins bins, bool with_lanes);
