#include "moment.h"

#include "clock.h"
#include "duration.h"
#include "text.h"

static int64_t to_ns(GDateTime *time) {
    double seconds = CLAMP((double)g_date_time_to_unix(time), 1, MAX_DURATION_SECONDS);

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
    g_autofree char *plain = text_plain(text);
    g_autoptr(GDateTime) time = parse_calendar(plain, now);
    int64_t before_ns = 0;

    if (g_str_has_suffix(plain, " ago"))
        *strrchr(plain, ' ') = '\0';
    if (!time && !g_str_equal(plain, "now") && !duration_parse(plain + (*plain == '-'), &before_ns))
        return false;
    *ret_ns = MAX(to_ns(time ? time : now) - before_ns, 1);
    return true;
}
