#include "amount.h"

#include <glib.h>
#include <math.h>

typedef struct {
    const char *symbol;
    double size;
} Scale;

static const Scale TIMES[] = {{"d", 86400e9}, {"h", 3600e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}};
static const Scale SIZES[] = {{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"B", 1}};

static const struct {
    const char *unit;
    const Scale *scales;
    double size;
} UNITS[] = {
    {"nanoseconds", TIMES, 1}, {"microseconds", TIMES, 1e3}, {"milliseconds", TIMES, 1e6},
    {"seconds", TIMES, 1e9},   {"bytes", SIZES, 1},
};

static char *format_date(int64_t time_ms) {
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(time_ms / 1000);
    g_autofree char *seconds = time ? g_date_time_format(time, "%F %T") : NULL;

    return g_strdup_printf("%s.%03d", seconds ? seconds : "?", (int)(time_ms % 1000));
}

char *amount_format(int64_t value, const char *unit) {
    if (g_str_equal(unit, "date"))
        return format_date(value / 1000000);
    for (size_t i = 0; value && i < G_N_ELEMENTS(UNITS); i++) {
        const Scale *scale = UNITS[i].scales;
        double amount = (double)value * UNITS[i].size;

        if (!g_str_equal(unit, UNITS[i].unit))
            continue;
        while (fabs(amount) < scale->size)
            scale++;
        amount /= scale->size;
        return g_strdup_printf("%.*f %s",
                               scale->size == 1 || fabs(amount) >= 100 ? 0
                               : fabs(amount) >= 10                    ? 1
                                                                       : 2,
                               amount, scale->symbol);
    }
    return g_strdup_printf("%" G_GINT64_FORMAT, value);
}
