#include "duration.h"

#include <glib.h>
#include <math.h>

#include "clock.h"
#include "text.h"

static const struct {
    const char *names;
    double seconds;
} UNITS[] = {
    {" ms msec ", 1e-3},
    {"  s sec secs second seconds ", 1},
    {" m min mins minute minutes ", 60},
    {" h hr hrs hour hours ", 3600},
    {" d day days ", 86400},
    {" w week weeks ", 7 * 86400},
};

static double unit_seconds(const char *name, size_t length) {
    g_autofree char *word = g_strdup_printf(" %.*s ", (int)length, name);

    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        if (strstr(UNITS[i].names, word))
            return UNITS[i].seconds;
    return NAN;
}

bool duration_parse(const char *text, int64_t *ret_ns) {
    g_autofree char *plain = text_plain(text);
    double seconds = *plain ? 0 : NAN;

    for (char *next = plain; *next && !isnan(seconds); next += strspn(next, " ")) {
        size_t n_digits = strspn(next, "0123456789.");
        char *end;
        double number = g_ascii_strtod(next, &end);
        bool is_alone = next == plain && !*end;

        if (!n_digits || end != next + n_digits)
            return false;
        next = end + strspn(end, " ");
        size_t length = strspn(next, "abcdefghijklmnopqrstuvwxyz");
        seconds += length || is_alone ? number * unit_seconds(next, length) : NAN;
        next += length;
    }
    if (!(seconds <= MAX_DURATION_SECONDS))
        return false;
    *ret_ns = llround(seconds * NS_PER_SECOND);
    return true;
}
