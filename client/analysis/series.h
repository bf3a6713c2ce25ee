/*
 * One side of a comparison: the weight of each row in each of several batches, which are stretches of time or runs of a
 * command. Samples that are close in time are alike, so how much batches differ says more than the number of samples.
 */
#pragma once

#include "ranking.h"

typedef struct {
    const Ranking *ranking;
    GHashTable *rows; /* by name: arrays of double, by batch, which may end early */
    GArray *totals;   /* of double, by batch */
    GArray *lengths;  /* in seconds or runs, or 0 if that is unknown */
    double n_samples; /* negative if unknown */
    bool is_of_runs;  /* so that its batches show all the noise that there is */
} Series;

Series series_make(const Ranking *ranking);
void series_clear(Series *series);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Series, series_clear)

/* The step of time to ask for with a window of this length. */
uint64_t series_step_ns(int64_t length_ns);

/* In several batches if its samples have their times, from the first of those to the last. */
void series_add_window(Series *series, const Profile *profile, int value_index);
void series_add_run(Series *series, const Profile *profile, int value_index);

/* `values` may be NULL. */
double series_sum(const GArray *values);

/* The variance of one sum over another, by how much the batches differ in it. 0 if there is only one. */
double series_variance(const GArray *values, const GArray *bases);
