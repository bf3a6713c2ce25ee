/* Which rows of a table each sample counts for: by function, thread or whatever else. */
#pragma once

#include "profile.h"
#include "wire.pb-c.h"

typedef enum {
    BY_FRAME,  /* a sample counts for its leaf, and in the total of every frame */
    BY_STACK,  /* for its whole stack */
    BY_LABELS, /* for the values of some labels */
    BY_TIER,   /* for the kind of code at its leaf */
} GroupingType;

enum {
    MAX_GROUPING_LABELS = 4
};

typedef struct {
    const char *name;
    GroupingType type;
    bool by_line;
    const char *labels[MAX_GROUPING_LABELS + 1]; /* the last one is the row's name */
    const char *parts[3];                        /* labels by each of which a row is divided up */
} Grouping;

/* Ends with a row that has no name. */
extern const Grouping GROUPINGS[];

/* NULL means the first. */
int grouping_parse(const char *name, const Grouping **ret);

/* All that it needs of a profile. */
Wire__Detail grouping_detail(const Grouping *grouping);

#define STACK_SEPARATOR " < " /* in the name of a stack, which has its leaf first */

typedef struct Tally Tally;

Tally *tally_new(const Grouping *grouping, const Profile *profile);
void tally_free(Tally *tally);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)

/* Of uint32_t, until the next call: its own row first, and no row twice. Rows are numbered from 0 as they turn up. */
const GArray *tally_rows_of(Tally *tally, const Pprof__Sample *sample);

guint tally_count(const Tally *tally);
const char *tally_name(Tally *tally, uint32_t row);
const char *tally_module(const Tally *tally, uint32_t row);

/* One that has the row's labels or stack. */
const Pprof__Sample *tally_example(const Tally *tally, uint32_t row);
