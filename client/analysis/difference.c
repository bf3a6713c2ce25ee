#include "difference.h"

#include <math.h>
#include <stdio.h>

#include "amount.h"
#include "margin.h"
#include "sorted.h"

#define FALSE_ALARMS 0.05
#define MEDIAN_SQUARE 0.455 /* of a normal variable */
/* What differs between two runs of the same work and shows within neither, such as the layout of memory. */
#define SHARE_DRIFT 0.005
#define RATE_DRIFT 0.02

enum {
    MIN_SAMPLES_TO_TEST = 10,
    MIN_SAMPLES_TO_JUDGE_NOISE = 30,
    MIN_ROWS_TO_JUDGE_NOISE = 8,
    MAX_NOISE_ROWS_PRINTED = 5,
};

typedef struct {
    const Series *sides[2];
    double totals[2], lengths[2], n_samples[2];
    double noise; /* times the variance of independent samples */
    double threshold;
} Pair;

typedef struct {
    double values[2];
    double margin;
} Figure;

typedef struct {
    const char *name;
    const GArray *batches[2];
    double n_samples[2];
    Figure share, rate;
    bool is_real;
} Change;

static double change_of(Figure figure) {
    return figure.values[1] - figure.values[0];
}

static Change make_change(const Pair *pair, const char *name, const GArray *before, const GArray *after) {
    Change change = {name, {before, after}};

    for (int side = 0; side < 2; side++) {
        double weight = series_sum(change.batches[side]);
        change.share.values[side] = pair->totals[side] ? weight / pair->totals[side] : 0;
        change.rate.values[side] = pair->lengths[side] ? weight / pair->lengths[side] : 0;
        change.n_samples[side] = change.share.values[side] * pair->n_samples[side];
    }
    return change;
}

static GArray *list_changes(const Pair *pair) {
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(Change));
    GHashTableIter next;
    void *name;

    for (int side = 0; side < 2; side++) {
        for (g_hash_table_iter_init(&next, pair->sides[side]->rows); g_hash_table_iter_next(&next, &name, NULL);) {
            const GArray *before = g_hash_table_lookup(pair->sides[0]->rows, name);
            Change change = make_change(pair, name, before, g_hash_table_lookup(pair->sides[1]->rows, name));
            if (!side || !before)
                g_array_append_val(changes, change);
        }
    }
    return changes;
}

static int compare_numbers(const void *a, const void *b) {
    return SORTED_COMPARE(*(const double *)a, *(const double *)b);
}

static double median(GArray *numbers) {
    g_array_sort(numbers, compare_numbers);
    return g_array_index(numbers, double, numbers->len / 2);
}

/* When one row rises, the shares of all others fall alike, so each is measured against the usual ratio. */
static double judge_noise(const GArray *changes) {
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(double));
    double usual = 0;

    for (int pass = 0; pass < 2; pass++) {
        g_array_set_size(numbers, 0);
        for (const Change *change = (Change *)changes->data; change < (Change *)changes->data + changes->len;
             change++) {
            const double *n = change->n_samples;
            if (MIN(n[0], n[1]) >= MIN_SAMPLES_TO_JUDGE_NOISE)
                g_array_append_vals(
                    numbers,
                    &(double){pass ? pow(log(n[1] / n[0]) - usual, 2) / (1 / n[0] + 1 / n[1]) : log(n[1] / n[0])}, 1);
        }
        if (numbers->len < MIN_ROWS_TO_JUDGE_NOISE)
            return 1;
        usual = median(numbers);
    }
    return MAX(usual / MEDIAN_SQUARE, 1);
}

static bool is_tested(const Change *change) {
    return change->n_samples[0] + change->n_samples[1] >= MIN_SAMPLES_TO_TEST;
}

static void judge(const Pair *pair, Change *change) {
    const double *n = pair->n_samples;
    /* With one sample more either way, a share of nothing or of all is not certain. */
    double pooled = (change->n_samples[0] + change->n_samples[1] + 1) / (n[0] + n[1] + 2),
           spread = pooled * (1 - pooled);
    double share_variance = 0, rate_variance = 0;

    for (int side = 0; side < 2; side++) {
        const Series *series = pair->sides[side];
        double one_sample = pair->lengths[side] ? pair->totals[n[side] ? side : !side] /
                                                      MAX(n[n[side] ? side : !side], 1) / pair->lengths[side]
                                                : 0;
        share_variance +=
            MAX(pair->noise * spread / MAX(n[side], 1), series_variance(change->batches[side], series->totals)) +
            pow(SHARE_DRIFT * spread, 2);
        rate_variance += MAX(pair->noise * (change->n_samples[side] + 1) * one_sample * one_sample,
                             series_variance(change->batches[side], series->lengths)) +
                         pow(RATE_DRIFT * change->rate.values[side], 2);
    }
    change->share.margin = pair->threshold * sqrt(share_variance);
    change->rate.margin = pair->threshold * sqrt(rate_variance);
    change->is_real = is_tested(change) &&
                      ((n[0] && n[1] && fabs(change_of(change->share)) > change->share.margin) ||
                       (pair->lengths[0] && pair->lengths[1] && fabs(change_of(change->rate)) > change->rate.margin));
}

static int compare_changes(const void *a, const void *b, void *has_rates) {
    const Change *first = a, *second = b;
    int order = 2 * SORTED_COMPARE(second->is_real, first->is_real) +
                SORTED_COMPARE(fabs(change_of(has_rates ? second->rate : second->share)),
                               fabs(change_of(has_rates ? first->rate : first->share)));

    return order ? order : strcmp(first->name, second->name);
}

static json_t *describe_figure(Figure figure, double scale) {
    return json_pack("{sf sf sf sf}", "before", figure.values[0] * scale, "after", figure.values[1] * scale, "change",
                     change_of(figure) * scale, "margin", figure.margin * scale);
}

static json_t *describe(const Change *change, bool has_rates) {
    return json_pack("{so sb so so*}", "name", sheet_text(change->name), "is_real", change->is_real, "share",
                     describe_figure(change->share, 100), "rate", has_rates ? describe_figure(change->rate, 1) : NULL);
}

json_t *difference_report(const Series *before, const Series *after, unsigned limit) {
    Pair pair = {{before, after}};
    unsigned n_tested = 1, n_real = 0, degrees = 0;

    for (int side = 0; side < 2; side++) {
        pair.totals[side] = series_sum(pair.sides[side]->totals);
        pair.lengths[side] = series_sum(pair.sides[side]->lengths);
        pair.n_samples[side] = MAX(pair.sides[side]->n_samples, 0);
        degrees += pair.sides[side]->totals->len - 1;
    }
    bool has_rates = pair.lengths[0] && pair.lengths[1];
    g_autoptr(GArray) changes = list_changes(&pair);
    Change *all = (Change *)changes->data, overall = make_change(&pair, "all", before->totals, after->totals);
    for (guint i = 0; i < changes->len; i++)
        n_tested += is_tested(&all[i]);
    pair.noise = before->is_of_runs ? 1 : judge_noise(changes);
    pair.threshold = margin_threshold(FALSE_ALARMS / (n_tested * (1 + has_rates)), degrees ? degrees : UINT_MAX);
    judge(&pair, &overall);
    for (guint i = 0; i < changes->len; n_real += all[i++].is_real)
        judge(&pair, &all[i]);
    g_array_sort_with_data(changes, compare_changes, GINT_TO_POINTER(has_rates));
    json_t *rows = json_array();
    for (guint i = 0; i < changes->len && (i < limit || !limit); i++)
        json_array_append_new(rows, describe(&all[i], has_rates));
    return json_pack("{ss ss sb si si so so}", "by", before->ranking->grouping->name, "of",
                     before->ranking->sort == SORT_TOTAL ? "total" : "self", "has_margins",
                     before->n_samples >= 0 && after->n_samples >= 0, "real_count", n_real, "row_count", changes->len,
                     "overall", describe(&overall, has_rates), "rows", rows);
}

static json_t *format_amount(const json_t *rate, const char *key, const char *unit, const char *per) {
    g_autofree char *amount = amount_format(llround(sheet_real(rate, key)), unit);

    return rate ? json_sprintf("%s%s/%s", g_str_equal(key, "change") && sheet_real(rate, key) > 0 ? "+" : "", amount,
                               per)
                : NULL;
}

static json_t *format_row(const json_t *row, const char *unit, const char *per, bool has_margins) {
    const json_t *share = json_object_get(row, "share"), *rate = json_object_get(row, "rate");

    return json_pack(
        "{so* so* so* so* sO sO so sO* sO}", "rate_before", format_amount(rate, "before", unit, per), "rate_after",
        format_amount(rate, "after", unit, per), "rate_change", format_amount(rate, "change", unit, per), "rate_margin",
        has_margins ? format_amount(rate, "margin", unit, per) : NULL, "before", json_object_get(share, "before"),
        "after", json_object_get(share, "after"), "change", json_sprintf("%+.1f", sheet_real(share, "change")),
        "margin", has_margins ? json_object_get(share, "margin") : NULL, "name", json_object_get(row, "name"));
}

void difference_print(const json_t *report, const char *unit, const char *per) {
    static const char *const TITLES[] = {"Rose", "Fell", "Changes that noise could explain"};
    g_autofree char *title = g_ascii_strup(sheet_string(report, "by"), -1);
    const Column columns[] = {
        {"rate_before", "BEFORE", ""},
        {"rate_after", "AFTER", ""},
        {"rate_change", "CHANGE", ""},
        {"rate_margin", "+-", ""},
        {"before", "BEFORE%"},
        {"after", "AFTER%"},
        {"change", "POINTS", ""},
        {"margin", "+-", MARGIN},
        {"name", title},
        {NULL},
    };
    bool has_margins = json_is_true(json_object_get(report, "has_margins"));
    const json_t *rows = json_object_get(report, "rows");

    for (size_t section = 0; section < G_N_ELEMENTS(TITLES); section++) {
        g_autoptr(json_t) shown = json_array();
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const json_t *row = json_array_get(rows, i), *rate = json_object_get(row, "rate");
            size_t own = json_is_true(json_object_get(row, "is_real"))
                             ? sheet_real(rate ? rate : json_object_get(row, "share"), "change") < 0
                             : 2;
            if (own == section && (own < 2 || !has_margins || json_array_size(shown) < MAX_NOISE_ROWS_PRINTED))
                json_array_append_new(shown, format_row(row, unit, per, has_margins));
        }
        if (!json_array_size(shown))
            continue;
        printf("\n%s\n",
               has_margins ? TITLES[section] : "Changes, which cannot be told from noise without a count of samples");
        sheet_print(columns, shown);
    }
}
