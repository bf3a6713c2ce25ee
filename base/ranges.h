/*
 * Ranges of addresses that do not overlap: a new one replaces whatever it covers. The elements of the array start with
 * a Range and are in descending order, because the kernel hands out addresses downwards.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t start;
    uint64_t end;
} Range;

/* Takes over the element. `hold` is called with the copy of an element that is cut in two. */
void ranges_add(GArray *ranges, const void *element, void (*hold)(void *element));

/* The element that holds an address, or NULL. It moves at the next change. */
void *ranges_find(GArray *ranges, uint64_t address);
