/*
 * Samples are first written as they come, in small pieces of all processes. Packing rewrites those as a batch, with a
 * block for each kind and program, which compresses far better and lets a query for one process skip the rest.
 */
#pragma once

#include "archive.h"

/* Packs every block that is in no batch. The blocks are not to get any further piece. */
void packer_run(Archive *archive);
