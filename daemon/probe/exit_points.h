/*
 * The instructions by which a function returns, for one that an exception may pass through. A probe on those changes
 * nothing on the stack, as a return probe would.
 *
 * A breakpoint within an instruction would corrupt it. So code is taken only in the pieces that the unwind table lists,
 * each of which must decode from its start to its very end, and the table must agree that a return address is on top of
 * the stack at each return.
 */
#pragma once

#include "cfi.h"

typedef struct {
    const Image *image;
    int fd;
    Cfi *cfi;
    GArray *visited; /* of uint64_t: the starts of pieces that need no search. Each search adds to them. */
    GArray *returns; /* of uint64_t: what has been found */
} ExitSearch;

/* Searches a function and all that it jumps to within its file. Jumps through a pointer are not followed. */
void exit_points_find(ExitSearch *search, uint64_t function);

/* Where a function goes if it does nothing but jump there, or 0. */
uint64_t exit_points_forwarded(const Image *image, int fd, uint64_t function);
