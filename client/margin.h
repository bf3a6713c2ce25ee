/* How far sampling may have misled. */
#pragma once

#include "profile.h"

enum {
    MIN_SAMPLES_TO_ACT = 100 /* at which a share of a half has a margin of ten points */
};

/* The samples that a profile rests on, or -1 if it does not say. */
double margin_count_samples(const Profile *profile);

/* The distance from a share to the farther end of its 95% interval (Wilson's). */
double margin_of_share(double share, double n_samples);

/* How many standard errors a difference must have for chance to give it, either way, with a probability (Student's t).
 */
double margin_threshold(double probability, unsigned degrees_of_freedom);
