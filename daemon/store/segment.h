/*
 * A run of samples with the stacks that they use, interned as a tree from the roots down. A segment only grows and
 * its arrays never move, so a reader that has noted `n_samples` needs no lock. Dropping it frees all that only it used.
 */
#pragma once

#include "origin.h"
#include "stack.h"

typedef struct {
    uint64_t time_ns;
    uint64_t weight;
    float count;     /* the events that it stands for */
    uint32_t node;   /* its leaf */
    uint32_t origin; /* an index */
    bool is_complete;
    bool is_named; /* its leaf */
} Sample;

typedef struct {
    Frame *frame;
    uint32_t caller; /* node 0 is the empty stack */
} Node;

typedef struct SegmentIndex SegmentIndex;

typedef struct {
    Sample *samples;
    Node *nodes;
    Origin **origins;
    uint32_t n_samples;
    uint32_t n_nodes;
    uint32_t n_origins;
    uint64_t n_before; /* samples that its store has had */
    uint64_t first_ns;
    uint64_t last_ns;
    size_t size_bytes; /* with the names that it keeps alive */
    size_t limit_bytes;
    SegmentIndex *index; /* NULL once sealed */
    /* Of one that was read from disk. They are not held by its nodes, and its arrays are on the heap. */
    GPtrArray *frames;
} Segment;

Segment *segment_new(size_t limit_bytes);

/* Takes over the parts of one that was read from disk. */
Segment *segment_adopt(Segment parts);

Segment *segment_ref(Segment *segment);
void segment_unref(Segment *segment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Segment, segment_unref)

bool segment_has_room(const Segment *segment);

/* Takes the time, weight and count from `sample`. */
void segment_add(Segment *segment, Sample sample, Origin *origin, const Stack *stack);

/* Frees what only adding needs. */
void segment_seal(Segment *segment);
