#include "summary.h"

#include <math.h>

#include "amount.h"
#include "margin.h"
#include "text.h"

json_t *summary_report(const Profile *profile, int value_index) {
    const Pprof__ValueType *type = profile->message->sample_types[value_index];
    double n_samples = margin_count_samples(profile);

    return json_pack("{ss ss sI so* so* sI sI}", "type", profile_text(profile, type->type), "unit",
                     profile_text(profile, type->unit), "total", (json_int_t)profile_sum(profile, value_index),
                     "samples", n_samples < 0 ? NULL : json_integer(llround(n_samples)), "is_scant",
                     n_samples < 0 ? NULL : json_boolean(n_samples < MIN_SAMPLES_TO_ACT), "time_ns",
                     (json_int_t)profile->message->time_nanos, "duration_ns",
                     (json_int_t)profile->message->duration_nanos);
}

char *summary_format(const json_t *report) {
    g_autofree char *total = amount_format(sheet_number(report, "total"), sheet_string(report, "unit"));
    g_autofree char *duration = amount_format(sheet_number(report, "duration_ns"), "nanoseconds");
    g_autoptr(GString) summary = g_string_new(NULL);
    size_t n_shown = json_array_size(json_object_get(report, "rows"));

    g_string_printf(summary, "%s: %s", sheet_string(report, "type"), total);
    if (sheet_number(report, "duration_ns"))
        g_string_append_printf(summary, " in %s", duration);
    if (json_object_get(report, "samples"))
        g_string_append_printf(summary, ", from %lld samples", sheet_number(report, "samples"));
    if (json_is_true(json_object_get(report, "is_scant")))
        g_string_append(summary, ", too few to act on (take longer, or raise --frequency)");
    if ((json_int_t)n_shown < sheet_number(report, "row_count"))
        g_string_append_printf(summary, "; %zu of %lld rows", n_shown, sheet_number(report, "row_count"));
    return text_harmless(summary->str);
}
