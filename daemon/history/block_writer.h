/* Samples into the pieces of one block. Each thing is defined where it is first used, and equal things only once. */
#pragma once

#include "block_format.h"

typedef struct BlockWriter BlockWriter;

/* With `merges`, it finds the stacks that the samples of several segments share. */
BlockWriter *block_writer_new(bool merges);
void block_writer_free(BlockWriter *writer);

/* Call block_writer_leave before the segment is freed, or another one is given. */
void block_writer_add(BlockWriter *writer, const Segment *segment, const Sample *sample);
void block_writer_leave(BlockWriter *writer);

/* What has been added since the last piece. `level` is zstd's. */
GBytes *block_writer_take_piece(BlockWriter *writer, int level);

typedef struct {
    uint64_t first_ns;
    uint64_t last_ns;
    uint32_t n_samples;
    uint32_t n_nodes;
    uint32_t n_pieces;
    uint8_t pids[PID_FILTER_BYTES];
} BlockSummary;

const BlockSummary *block_writer_summary(const BlockWriter *writer);
