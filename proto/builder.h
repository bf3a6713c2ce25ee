/*
 * Writes a profile that every collector accepts, as a stream, in bounded memory. Equal things get one id.
 *
 * Collectors tell stacks apart by their addresses, yet a real address would give away a process's layout. So each
 * mapping gets a start made from its name and build id, and each location that start plus its offset in the file, or
 * plus a hash of its lines where there is no file. Both are the same from one profile to the next.
 */
#pragma once

#include "kind.h"
#include "profile.h"

typedef struct Builder Builder;

Builder *builder_new(const Kind *kind, int64_t period);
void builder_free(Builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Builder, builder_free)

void builder_comment(Builder *builder, const char *text);
uint32_t builder_mapping(Builder *builder, const char *file, const char *build_id);
uint32_t builder_function(Builder *builder, const char *name, const char *system_name, const char *file);

/* The mapping with the most votes comes first, where readers expect the program. */
void builder_vote(Builder *builder, uint32_t mapping, uint64_t weight);

typedef struct {
    uint32_t function;
    int64_t number;
} BuilderLine;

/* `offset` is negative for code that has no file. */
uint32_t builder_location(Builder *builder, uint32_t mapping, int64_t offset, const BuilderLine *lines, size_t n_lines);

/* Stacks and sets of labels are made by adding to a smaller one. 0 is the empty one. */
uint32_t builder_stack(Builder *builder, uint32_t caller, uint32_t location);

/* A label with text, or with a number if `text` is NULL. */
uint32_t builder_labels(Builder *builder, uint32_t others, const char *key, const char *text, int64_t number);

/* Adds to the sample with the same stack and labels. */
void builder_sample(Builder *builder, uint32_t stack, uint32_t labels, double count, int64_t weight);

bool builder_has_samples(const Builder *builder);

/*
 * The next part of the profile if the builder has grown large, or else NULL. The parts and the end make one message
 * when joined. Take parts until there is none before adding more, after which only the ids of mappings are still valid.
 */
GBytes *builder_take_part(Builder *builder, bool is_ending);
GBytes *builder_take_end(Builder *builder, int64_t time_ns, int64_t duration_ns);

/* All so far, from a builder of which no part has been taken. It can go on afterwards. */
Profile *builder_profile(Builder *builder, int64_t time_ns, int64_t duration_ns);
