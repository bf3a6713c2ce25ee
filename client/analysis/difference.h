/*
 * What has changed from one series to another, and whether chance could explain it.
 *
 * A variance is the largest of three: that of independent samples, that which the batches show, and the first times
 * what most rows show, since most have not changed. A little is added for what differs from one run to the next. The
 * margins hold for all rows at once, so that equal sides give any finding at all in one case of twenty.
 */
#pragma once

#include "series.h"

/*
 * Has "overall" and "rows", with the largest change that is real first. Each has `is_real`, and `share` and `rate`,
 * which are objects with `before`, `after`, `change` and `margin`. A rate is weight per second or run, and a share in
 * percent.
 */
json_t *difference_report(const Series *before, const Series *after, unsigned limit);

/* `per` is what a rate is of, as in "s". */
void difference_print(const json_t *report, const char *unit, const char *per);
