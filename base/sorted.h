/* Binary search for a boundary, which bsearch(3) cannot find. */
#pragma once

#include <stddef.h>

/* How many of `count` elements come before the boundary. `is_before` says so of the one at `index`. */
#define SORTED_COUNT(count, index, is_before) \
    ({ \
        size_t low_ = 0; \
        for (size_t high_ = (count); low_ < high_;) { \
            size_t index = low_ + (high_ - low_) / 2; /* NOLINT(bugprone-macro-parentheses) */ \
            if (is_before) \
                low_ = (index) + 1; \
            else \
                high_ = (index); \
        } \
        low_; \
    })

/* For the comparison functions of qsort(3). */
#define SORTED_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
