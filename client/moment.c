#include "moment.h"

#include <math.h>

#include "clock.h"

#define MAX_SECONDS 9e9 /* what fits into nanoseconds */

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

/* In lower case, with plain characters and no space around it. */
static char *tidy(const char *text) {
    g_autofree char *plain = g_utf8_normalize(text, -1, G_NORMALIZE_ALL);

    return g_strstrip(g_ascii_strdown(plain ? plain : "", -1));
}

static double unit_seconds(const char *name, size_t length) {
    g_autofree char *word = g_strdup_printf(" %.*s ", (int)length, name);

    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        if (strstr(UNITS[i].names, word))
            return UNITS[i].seconds;
    return NAN;
}

bool moment_parse_duration(const char *text, int64_t *ret_ns) {
    g_autofree char *plain = tidy(text);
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
    if (!(seconds <= MAX_SECONDS))
        return false;
    *ret_ns = llround(seconds * NS_PER_SECOND);
    return true;
}

static int64_t to_ns(GDateTime *time) {
    double seconds = CLAMP((double)g_date_time_to_unix(time), 1, MAX_SECONDS);

    return (int64_t)seconds * (int64_t)NS_PER_SECOND + g_date_time_get_microsecond(time) * (int64_t)NS_PER_US;
}

static GDateTime *parse_calendar(const char *text, GDateTime *now) {
    g_autoptr(GRegex) shape =
        g_regex_new("^(today|yesterday|\\d{4}-\\d\\d-\\d\\d)?(?:[t ]*(\\d\\d?):(\\d\\d)(:\\d\\d(?:[.,]\\d+)?)?"
                    " *(z|utc|[+-]\\d\\d(?::?\\d\\d)?)?)?$",
                    0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!*text || !g_regex_match(shape, text, 0, &match))
        return NULL;
    g_auto(GStrv) found = g_match_info_fetch_all(match);
    const char *part[6];
    for (guint i = 0; i < G_N_ELEMENTS(part); i++)
        part[i] = i < g_strv_length(found) ? found[i] : "";
    g_autoptr(GDateTime) day = g_date_time_add_days(now, *part[1] == 'y' ? -1 : 0);
    g_autofree char *date = g_ascii_isdigit(*part[1]) ? g_strdup(part[1]) : g_date_time_format(day, "%F");
    g_autofree char *iso =
        g_strdup_printf("%sT%02ld:%s%s%s", date, strtol(part[2], NULL, 10), *part[3] ? part[3] : "00",
                        *part[4] ? part[4] : ":00", g_ascii_isalpha(*part[5]) ? "Z" : part[5]);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(iso, g_date_time_get_timezone(now));

    return time && !*part[1] && g_date_time_compare(time, now) > 0 ? g_date_time_add_days(time, -1)
                                                                   : g_steal_pointer(&time);
}

bool moment_parse(const char *text, GDateTime *now, int64_t *ret_ns) {
    g_autofree char *plain = tidy(text);
    g_autoptr(GDateTime) time = parse_calendar(plain, now);
    int64_t before_ns = 0;

    if (g_str_has_suffix(plain, " ago"))
        *strrchr(plain, ' ') = '\0';
    if (!time && !g_str_equal(plain, "now") && !moment_parse_duration(plain + (*plain == '-'), &before_ns))
        return false;
    *ret_ns = MAX(to_ns(time ? time : now) - before_ns, 1);
    return true;
}
