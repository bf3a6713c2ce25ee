#include "tracks.h"

#include "clock.h"
#include "ranking.h"
#include "steps.h"
#include "table.h"

enum {
    MAX_BINS = 400,
    MAX_LANES = 40,
};

Bins tracks_choose_bins(const Profile *profile, int64_t step_ms) {
    int64_t since_ms = profile->message->time_nanos / (int64_t)NS_PER_MS;
    int64_t length_ms = profile->message->duration_nanos / (int64_t)NS_PER_MS;

    step_ms = step_ms ? step_ms : (int64_t)steps_find(profile).step_ms;
    if (!step_ms || length_ms <= 0 || since_ms < 0)
        return (Bins){0};
    length_ms += since_ms % step_ms;
    since_ms -= since_ms % step_ms;
    step_ms *= length_ms / step_ms / MAX_BINS + 1;
    return (Bins){since_ms, step_ms, (length_ms + step_ms - 1) / step_ms};
}

static json_t *add_track(json_t *object, Bins bins) {
    json_t *values = json_array();

    for (int64_t i = 0; i < bins.count; i++)
        json_array_append_new(values, json_integer(0));
    json_object_set_new(object, "values", values);
    return values;
}

static void add_to(json_t *values, size_t bin, int64_t weight) {
    json_integer_set(json_array_get(values, bin), json_integer_value(json_array_get(values, bin)) + weight);
}

json_t *tracks_report(const Profile *profile, Bins bins, bool with_lanes) {
    Ranking ranking = {.limit = MAX_LANES};
    int value_index = profile_default_type(profile);
    Table lanes = TABLE_OF(json_t *);

    grouping_parse("thread", &ranking.grouping);
    json_t *report = ranking_report(&ranking, profile, value_index), *values = add_track(report, bins);
    json_t *rows = json_object_get(report, "rows");
    json_object_set(report, "lanes", rows);
    json_object_del(report, "rows");
    if (!with_lanes)
        json_array_clear(rows);
    /* A thread has a row for each name that it has had. */
    for (size_t i = 0; i < json_array_size(rows);) {
        json_t **lane = table_add(&lanes, sheet_number(json_array_get(rows, i), "tid"));
        if (*lane) {
            json_array_remove(rows, i);
            json_object_set_new(report, "row_count", json_integer(sheet_number(report, "row_count") - 1));
        } else {
            *lane = add_track(json_array_get(rows, i++), bins);
        }
    }
    for (size_t i = 0; bins.count && i < profile->message->n_samples; i++) {
        const Pprof__Sample *sample = profile->message->samples[i];
        size_t bin = ((uint64_t)profile_label_number(profile, sample, "time_ms") - bins.since_ms) / bins.step_ms;
        json_t **lane = table_find(&lanes, profile_label_number(profile, sample, "tid"));
        add_to(values, bin, sample->values[value_index]);
        if (lane)
            add_to(*lane, bin, sample->values[value_index]);
    }
    table_clear(&lanes, NULL);
    return report;
}
