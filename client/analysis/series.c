#include "series.h"

#include <math.h>

#include "clock.h"
#include "margin.h"
#include "steps.h"
#include "table.h"

enum {
    MAX_BATCHES = 16,
    STEPS_A_WINDOW = 64, /* more, since a process may have run for only a part of it */
};

Series series_make(const Ranking *ranking) {
    return (Series){ranking, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
                    g_array_new(FALSE, TRUE, sizeof(double)), g_array_new(FALSE, TRUE, sizeof(double))};
}

void series_clear(Series *series) {
    g_hash_table_unref(series->rows);
    g_array_unref(series->totals);
    g_array_unref(series->lengths);
}

static void add(GArray *values, guint batch, double weight) {
    if (batch >= values->len)
        g_array_set_size(values, batch + 1);
    g_array_index(values, double, batch) += weight;
}

/* How a window's steps of time are dealt out among batches. */
typedef struct {
    Steps steps;
    guint n_batches;
} Cut;

static guint batch_of(Cut cut, const Profile *profile, const Pprof__Sample *sample) {
    return (guint)(steps_index(cut.steps, profile, sample) * cut.n_batches / MAX(cut.steps.count, 1));
}

static GArray *find_row(Series *series, Tally *tally, Table *known, uint32_t number) {
    GArray **row = table_add(known, number);

    if (!*row && !(*row = g_hash_table_lookup(series->rows, tally_name(tally, number))))
        g_hash_table_insert(series->rows, g_strdup(tally_name(tally, number)),
                            *row = g_array_new(FALSE, TRUE, sizeof(double)));
    return *row;
}

static void add_samples(Series *series, const Profile *profile, int value_index, Cut cut) {
    g_autoptr(Tally) tally = tally_new(series->ranking->grouping, profile);
    double n_samples = margin_count_samples(profile);
    guint first = series->totals->len;
    Table known = TABLE_OF(GArray *);

    series->n_samples = n_samples < 0 || series->n_samples < 0 ? -1 : series->n_samples + n_samples;
    g_array_set_size(series->totals, first + cut.n_batches);
    for (size_t i = 0; i < profile->message->n_samples + profile->n_sieved; i++) {
        const Pprof__Sample *sample = profile->message->samples[i];
        guint batch = first + batch_of(cut, profile, sample);
        const GArray *rows = i < profile->message->n_samples ? tally_rows_of(tally, sample) : NULL;
        add(series->totals, batch, (double)sample->values[value_index]);
        for (guint depth = 0; rows && depth < rows->len && (!depth || series->ranking->sort == SORT_TOTAL); depth++)
            add(find_row(series, tally, &known, g_array_index(rows, uint32_t, depth)), batch,
                (double)sample->values[value_index]);
    }
    table_clear(&known, NULL);
}

uint64_t series_step_ns(int64_t length_ns) {
    return MAX(length_ns / STEPS_A_WINDOW / NS_PER_MS, 1) * NS_PER_MS;
}

void series_add_window(Series *series, const Profile *profile, int value_index) {
    double since_ms = (double)profile->message->time_nanos / NS_PER_MS;
    double until_ms = since_ms + (double)profile->message->duration_nanos / NS_PER_MS;
    Steps steps = steps_find(profile);
    Cut cut = {steps, MIN(steps.count, MAX_BATCHES)};

    add_samples(series, profile, value_index, cut);
    for (guint batch = 0; batch < cut.n_batches; batch++) {
        double edges_ms[2];
        for (guint i = 0; i < 2; i++)
            edges_ms[i] = (double)steps.first_ms +
                          ceil((double)steps.count * (batch + i) / cut.n_batches) * (double)steps.step_ms;
        add(series->lengths, series->lengths->len,
            MAX(steps.step_ms ? MIN(edges_ms[1], until_ms) - MAX(edges_ms[0], since_ms) : until_ms - since_ms, 0) /
                1000);
    }
}

void series_add_run(Series *series, const Profile *profile, int value_index) {
    add_samples(series, profile, value_index, (Cut){.n_batches = 1});
    add(series->lengths, series->lengths->len, 1);
    series->is_of_runs = true;
}

double series_sum(const GArray *values) {
    double sum = 0;

    for (guint i = 0; values && i < values->len; i++)
        sum += g_array_index(values, double, i);
    return sum;
}

double series_variance(const GArray *values, const GArray *bases) {
    double base = series_sum(bases), squares = 0;

    if (bases->len < 2 || !base)
        return 0;
    double ratio = series_sum(values) / base;
    for (guint i = 0; i < bases->len; i++)
        squares += pow((values && i < values->len ? g_array_index(values, double, i) : 0) -
                           ratio * g_array_index(bases, double, i),
                       2);
    return squares * bases->len / (bases->len - 1) / (base * base);
}
