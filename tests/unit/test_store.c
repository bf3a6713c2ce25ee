#include "export.h"
#include "folded.h"
#include "ranking.h"
#include "store.h"

typedef struct {
    Counters counters;
    Store *store;
    Module *module;
    Origin *origin;
} Fixture;

static void set_up(Fixture *fixture, const void *unused) {
    fixture->store = store_new(STORE_EXACT, &fixture->counters);
    store_set_limit(fixture->store, 4 << 20, 1);
    fixture->module = module_new("/bin/program", "", true);
    fixture->origin = origin_new(&(struct record){.pid = 7, .tid = 8, .comm = "program"}, NULL, fixture->module);
}

static void tear_down(Fixture *fixture, const void *unused) {
    store_free(fixture->store);
    origin_unref(fixture->origin);
    module_unref(fixture->module);
}

/* `names` is a stack, leaf first, as in "leaf main". */
static void add(Fixture *fixture, uint64_t time_ns, uint64_t weight, const char *names) {
    g_auto(GStrv) list = g_strsplit(names, " ", -1);
    g_autoptr(Stack) stack = stack_new();

    for (char **name = list; *name; name++)
        stack_push(stack, stack_hold(stack, frame_new_plain(fixture->module, *name, true)));
    store_add(fixture->store, (Sample){.time_ns = time_ns, .weight = weight, .count = 1}, fixture->origin, stack);
}

static int add_span(void *builder, const Span *span) {
    export_span(span, NULL, builder);
    return 0;
}

static Profile *export(Fixture *fixture, int64_t since_ns, int64_t until_ns) {
    g_autoptr(Builder) builder = builder_new(&KINDS[KIND_CPU], 1);

    store_visit(fixture->store, &(Query){.since_ns = since_ns, .until_ns = until_ns}, (Visitor){add_span, builder},
                &(uint64_t){0});
    return builder_profile(builder, 1, 1);
}

static void test_window(Fixture *fixture, const void *unused) {
    static const char EXPECTED[] = "main;a 6\nmain;a;a;b 8\n";

    add(fixture, 10, 1, "early main");
    add(fixture, 20, 2, "a main");
    add(fixture, 21, 4, "a main");
    add(fixture, 29, 8, "b a a main");
    add(fixture, 30, 16, "late main");
    g_autoptr(Profile) profile = export(fixture, 20, 30);
    g_autoptr(GBytes) folded = folded_encode(profile, 1);
    g_assert_cmpmem(g_bytes_get_data(folded, NULL), g_bytes_get_size(folded), EXPECTED, strlen(EXPECTED));

    /* Recursion counts once in a total. */
    g_autoptr(json_t) report = ranking_report(&(Ranking){GROUPINGS, SORT_NAME}, profile, 1);
    g_assert_cmpint(json_integer_value(json_object_get(json_array_get(json_object_get(report, "rows"), 0), "total")),
                    ==, 14);
}

static void test_memory_is_bounded(Fixture *fixture, const void *unused) {
    const uint64_t n_added = 100000;

    for (uint64_t i = 0; i < n_added; i++) {
        g_autofree char *names = g_strdup_printf("function%" G_GUINT64_FORMAT " main", i);

        add(fixture, i, 1, names);
    }
    g_autoptr(Profile) profile = export(fixture, 0, INT64_MAX);
    g_assert_cmpuint(store_state(fixture->store).size_bytes, <=, 4 << 20);
    g_assert_cmpuint(profile->message->n_samples, >, 0);
    g_assert_cmpuint(profile->message->n_samples + fixture->counters.values[COUNTER_SAMPLES_EVICTED], ==, n_added);
}

/* The sanitizers judge what the reports do with a damaged profile that is still accepted. */
static void test_damaged_profiles(Fixture *fixture, const void *unused) {
    unsigned n_refused = 0, n_accepted = 0;

    add(fixture, 1, 1, "a main");
    add(fixture, 2, 1, "b a main");
    g_autoptr(Profile) whole = export(fixture, 0, INT64_MAX);
    g_autoptr(GBytes) bytes = profile_encode(whole);
    size_t size = g_bytes_get_size(bytes);
    for (int i = 0; i < 20000; i++) {
        g_autofree uint8_t *copy = g_memdup2(g_bytes_get_data(bytes, NULL), size);
        g_autoptr(Profile) profile = NULL;
        const char *fault;

        copy[g_test_rand_int_range(0, (int)size)] = g_test_rand_int();
        if (profile_decode(copy, size, &profile, &fault) < 0) {
            n_refused++;
            continue;
        }
        n_accepted++;
        for (const Grouping *grouping = GROUPINGS; grouping->name; grouping++) {
            g_autoptr(json_t) report = ranking_report(&(Ranking){grouping}, profile, profile_default_type(profile));

            g_assert_nonnull(report);
        }
        g_bytes_unref(folded_encode(profile, profile_default_type(profile)));
    }
    g_assert_cmpuint(MIN(n_refused, n_accepted), >, 1000);
}

/* A sample type with one further field, whose number is padded to two bytes, and the empty string. */
static void test_field_zero(void) {
    for (uint8_t number = 0; number < 4; number += 3) {
        const uint8_t bytes[] = {0x0a, 3, 0x80 | number << 3, 0, 1, 0x32, 0};
        g_autoptr(Profile) profile = NULL;
        const char *fault;

        g_assert_cmpint(profile_decode(bytes, sizeof bytes, &profile, &fault) == 0, ==, number != 0);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add("/store/window", Fixture, NULL, set_up, test_window, tear_down);
    g_test_add("/store/memory-is-bounded", Fixture, NULL, set_up, test_memory_is_bounded, tear_down);
    g_test_add("/store/damaged-profiles", Fixture, NULL, set_up, test_damaged_profiles, tear_down);
    g_test_add_func("/store/field-zero", test_field_zero);
    return g_test_run();
}
