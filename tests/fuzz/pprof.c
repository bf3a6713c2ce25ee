/* pprof files, through every grouping and both drawings. One that is read must be the same when written and read. */
#include "fuzz.h"
#include "message.h"
#include "page.h"
#include "ranking.h"
#include "svg.h"

static void check_round_trip(const Profile *profile) {
    g_autoptr(GBytes) first = profile_encode(profile);
    g_autoptr(Profile) copy = NULL;
    const char *fault;

    g_assert_cmpint(profile_decode(g_bytes_get_data(first, NULL), g_bytes_get_size(first), &copy, &fault), ==, 0);
    g_autoptr(GBytes) second = profile_encode(copy);
    g_assert_true(g_bytes_equal(first, second));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autoptr(Profile) profile = NULL;
    g_autofree char *message = NULL;
    const char *fault;

    if (profile_decode(bytes, size, &profile, &fault) < 0)
        return 0;
    check_round_trip(profile);
    int type = profile_default_type(profile);
    message_divert(&message);
    for (const Grouping *grouping = GROUPINGS; grouping->name; grouping++) {
        g_autoptr(json_t) report = ranking_report(&(Ranking){grouping}, profile, type);
        g_assert_nonnull(report);
        g_free(ranking_format_table(report));
    }
    g_bytes_unref(svg_encode(profile, type));
    g_bytes_unref(page_encode(profile, type));
    message_divert(NULL);
    return 0;
}
