#include "mappings.h"

#include <fnmatch.h>

#include "sorted.h"

enum {
    MAX_MAPPINGS = 1 << 17, /* twice the kernel's default limit */
};

static void hold(void *mapping) {
    file_ref(((Mapping *)mapping)->file);
    module_ref(((Mapping *)mapping)->unopened);
}

static void release(void *mapping) {
    file_unref(((Mapping *)mapping)->file);
    module_unref(((Mapping *)mapping)->unopened);
}

GArray *mappings_new(void) {
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(Mapping));

    g_array_set_clear_func(mappings, release);
    return mappings;
}

GArray *mappings_copy(GArray *mappings) {
    GArray *copy = g_array_append_vals(mappings_new(), mappings->data, mappings->len);

    for (guint i = 0; i < copy->len; i++)
        hold(&g_array_index(copy, Mapping, i));
    return copy;
}

static bool is_anonymous(const Mapping *mapping) {
    return !mapping->file && !mapping->unopened;
}

/* Adding to a long array is slow. One piece of anonymous code is like another, so it may as well be one with the next.
 */
static void join_a_neighbour(GArray *mappings, Range *range) {
    const Mapping *all = (const Mapping *)mappings->data;
    size_t n_above = SORTED_COUNT(mappings->len, i, all[i].range.start > range->start);
    const Mapping *neighbour = n_above < mappings->len && is_anonymous(&all[n_above]) ? &all[n_above]
                               : n_above && is_anonymous(&all[n_above - 1])           ? &all[n_above - 1]
                                                                                      : NULL;

    if (neighbour)
        *range = (Range){MIN(range->start, neighbour->range.start), MAX(range->end, neighbour->range.end)};
}

bool mappings_add(GArray *mappings, Mapping mapping) {
    if (mappings->len >= MANY_MAPPINGS && is_anonymous(&mapping))
        join_a_neighbour(mappings, &mapping.range);
    ranges_add(mappings, &mapping, hold);
    if (mappings->len <= MAX_MAPPINGS)
        return true;
    /* What is left over is unknown rather than stale. */
    g_array_set_size(mappings, MAX_MAPPINGS);
    return false;
}

const Mapping *mappings_find_file(GArray *mappings, const char *pattern) {
    for (guint i = mappings->len; i-- > 0;) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);

        if (mapping->file && fnmatch(pattern, basename(mapping->file->path), 0) == 0)
            return mapping;
    }
    return NULL;
}

bool mapping_load_bias(const Mapping *mapping, const Image *image, uint64_t *ret_bias) {
    /* Either end may lie in a page that is shared with another segment. */
    uint64_t middle = mapping->range.start + (mapping->range.end - mapping->range.start) / 2;
    uint64_t address;

    if (!image_offset_to_address(image, middle - mapping->bias, &address) &&
        !image_offset_to_address(image, (middle = mapping->range.start) - mapping->bias, &address))
        return false;
    *ret_bias = middle - address;
    return true;
}
