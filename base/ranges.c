#include "ranges.h"

#include "sorted.h"

static Range *at(GArray *ranges, size_t index) {
    return (Range *)(ranges->data + index * g_array_get_element_size(ranges));
}

/* The index of the highest range that starts at or below an address. */
static size_t first_from(GArray *ranges, uint64_t address) {
    return SORTED_COUNT(ranges->len, i, at(ranges, i)->start > address);
}

void ranges_add(GArray *ranges, const void *element, void (*hold)(void *element)) {
    const Range *range = element;
    size_t first = first_from(ranges, range->end - 1);

    if (first < ranges->len && at(ranges, first)->end > range->end) {
        if (at(ranges, first)->start < range->start) {
            g_autofree void *upper = g_memdup2(at(ranges, first), g_array_get_element_size(ranges));

            hold(upper);
            g_array_insert_vals(ranges, first, upper, 1);
        }
        at(ranges, first++)->start = range->end;
    }
    size_t past = first;
    while (past < ranges->len && at(ranges, past)->start >= range->start)
        past++;
    if (past < ranges->len)
        at(ranges, past)->end = MIN(at(ranges, past)->end, range->start);
    if (past > first)
        g_array_remove_range(ranges, first, past - first);
    g_array_insert_vals(ranges, first, element, 1);
}

void *ranges_find(GArray *ranges, uint64_t address) {
    size_t index = first_from(ranges, address);

    return index < ranges->len && address < at(ranges, index)->end ? at(ranges, index) : NULL;
}
