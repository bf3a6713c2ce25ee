#include "clock.h"
#include "moment.h"
#include "text.h"

static void test_times(void) {
    static const struct {
        const char *text;
        int64_t seconds_ago;
    } CASES[] = {
        {"now", 0},
        {"90", 90},
        {"90s", 90},
        {" 1h30m\r", 5400},
        {"1.5 H", 5400},
        {"-2m", 120},
        {"2 days ago", 172800},
        {"11:00", 3600},
        {"9:30:30", 8970},
        {"13:00", 82800},
        {"today", 43200},
        {"Yesterday 23:00", 46800},
        {"2030-01-15", 43200},
        {"2030-01-15 11:59", 60},
        {"2030-01-15T09:00:00Z", 3600},
        {"2030-01-15T10:00+01:00", 3600},
    };
    static const char *const WRONG[] = {"", "soon", "25:00", "1h30", "5 parsecs", "2030-02-30", "1e9", "0x10", "\xff"};
    g_autoptr(GDateTime) now = g_date_time_new_from_iso8601("2030-01-15T12:00:00+02:00", NULL);
    int64_t time_ns;

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_test_message("%s", CASES[i].text);
        g_assert_true(moment_parse(CASES[i].text, now, &time_ns));
        g_assert_cmpint(g_date_time_to_unix(now) - time_ns / NS_PER_SECOND, ==, CASES[i].seconds_ago);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(WRONG); i++)
        g_assert_false(moment_parse(WRONG[i], now, &time_ns));
}

/* GLib's normaliser would read and write past the end. */
static void test_a_character_that_is_cut_short(void) {
    g_autofree char *plain = text_plain("1H\xf0");

    g_assert_cmpstr(plain, ==, "1h\uFFFD");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/moment/times", test_times);
    g_test_add_func("/moment/a-character-that-is-cut-short", test_a_character_that_is_cut_short);
    return g_test_run();
}
