#include "ranges.h"

typedef struct {
    Range range;
    int *owner;
} Element;

static void hold(void *element) {
    g_rc_box_acquire(((Element *)element)->owner);
}

static void release(void *element) {
    g_rc_box_release(((Element *)element)->owner);
}

static void test_against_a_plain_array(void) {
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(Element));
    int owners[200] = {0};

    g_array_set_clear_func(ranges, release);
    for (int owner = 1; owner < 2000; owner++) {
        uint64_t start = g_test_rand_int_range(0, 160);
        Element added = {{start, start + g_test_rand_int_range(1, 40)}, g_rc_box_dup(sizeof owner, &owner)};

        ranges_add(ranges, &added, hold);
        for (uint64_t address = 0; address < G_N_ELEMENTS(owners); address++) {
            const Element *found = ranges_find(ranges, address);

            if (address >= start && address < added.range.end)
                owners[address] = owner;
            g_assert_cmpint(found ? *found->owner : 0, ==, owners[address]);
        }
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ranges/against-a-plain-array", test_against_a_plain_array);
    return g_test_run();
}
