/* The pieces of a block as a segment. */
#pragma once

#include "piece.h"
#include "selector.h"

/*
 * `pieces` holds GBytes. Fails with -EBADMSG if they are damaged. It may fail with -ENOENT instead of reading samples
 * of which `selector`, if it is given, wants none.
 */
int block_read(const GPtrArray *pieces, const Selector *selector, ZSTD_DCtx *decompressor, Segment **ret);
