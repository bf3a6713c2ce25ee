/* A function's instructions with their weights, in each piece of code that it is compiled or inlined into. */
#pragma once

#include "annotation.h"
#include "link.h"

/*
 * An array of pieces, the heaviest first, each with `module`, `tier` and `instructions`, which is empty if they cannot
 * be had. A JVM's code is asked of the daemon, unless the link is closed.
 */
json_t *listing_make(const Annotation *annotation, Link *link);
void listing_print(const json_t *pieces);
