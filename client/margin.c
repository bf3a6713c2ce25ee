#include "margin.h"

#include <math.h>

#define Z_95 1.96

enum {
    MAX_DEGREES = 1000, /* beyond which the distribution is the normal one */
    BISECTIONS = 48,
};

double margin_count_samples(const Profile *profile) {
    const Pprof__Profile *message = profile->message;
    int index = profile_find_type(profile, "samples");

    if (index >= 0)
        return (double)profile_sum(profile, index);
    for (size_t i = 0; i < message->n_comments; i++) {
        const char *comment = profile_text(profile, message->comments[i]);
        double weight =
            g_str_has_prefix(comment, USUAL_WEIGHT) ? g_ascii_strtod(comment + strlen(USUAL_WEIGHT), NULL) : 0;
        if (weight >= 1)
            return (double)profile_sum(profile, (int)message->n_sample_types - 1) / weight;
    }
    return -1;
}

double margin_of_share(double share, double n_samples) {
    double n = MAX(n_samples, 1), p = CLAMP(share, 0, 1), added = Z_95 * Z_95;
    double centre = (p * n + added / 2) / (n + added);

    return fabs(centre - p) + Z_95 * sqrt(p * (1 - p) * n + added / 4) / (n + added);
}

/* The probability within an angle, which is atan(t / sqrt(degrees)). For whole degrees it is a finite series. */
static double student_within(double angle, unsigned degrees) {
    double term = degrees % 2 ? cos(angle) : 1, sum = 0;

    for (unsigned i = degrees % 2; i + 2 <= degrees; i += 2) {
        sum += term;
        term *= cos(angle) * cos(angle) * (i + 1) / (i + 2);
    }
    return degrees % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double margin_threshold(double probability, unsigned degrees_of_freedom) {
    unsigned degrees = CLAMP(degrees_of_freedom, 1, MAX_DEGREES);
    double low = 0, high = M_PI_2;

    for (int i = 0; i < BISECTIONS; i++)
        *(student_within((low + high) / 2, degrees) < 1 - probability ? &low : &high) = (low + high) / 2;
    return tan(high) * sqrt(degrees);
}
