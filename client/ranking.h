/* A profile's weight by function, thread or whatever else: the table of `top`. */
#pragma once

#include "profile.h"
#include "sheet.h"
#include "wire.pb-c.h"

typedef enum {
    BY_FRAME,  /* a sample counts for its leaf, and in the total of every frame */
    BY_LABELS, /* a sample counts for the values of some labels */
    BY_TIER,   /* a sample counts for the kind of code at its leaf */
} GroupingType;

enum {
    MAX_GROUPING_LABELS = 4
};

typedef struct {
    const char *name;
    GroupingType type;
    bool by_line;
    const char *labels[MAX_GROUPING_LABELS + 1]; /* the last one is the row's name */
} Grouping;

/* Ends with a row that has no name. */
extern const Grouping GROUPINGS[];

typedef enum {
    SORT_SELF,
    SORT_TOTAL,
    SORT_NAME,
} SortKey;

typedef struct {
    const Grouping *grouping;
    SortKey sort;
    const char *filter; /* only rows whose name has this in it, if it is not NULL */
    unsigned limit;     /* 0 for none */
} Ranking;

/* All that the report needs of a profile. */
Wire__Detail ranking_detail(const Ranking *ranking);

/* The report, with its table under "rows". */
json_t *ranking_report(const Ranking *ranking, const Profile *profile, int value_index);

/* Both take such a report. */
char *ranking_format_summary(const json_t *report);
char *ranking_format_table(const json_t *report);
