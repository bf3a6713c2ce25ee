/* A profile's weight by row: the table of `top`. */
#pragma once

#include "sheet.h"
#include "tally.h"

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

/* The values of --by, --sort and --limit, each of which may be NULL. */
int ranking_parse(const char *by, const char *sort, const char *limit, bool is_json, Ranking *ranking);

/* A summary, with its table under "rows". */
json_t *ranking_report(const Ranking *ranking, const Profile *profile, int value_index);

/* A line for each row. */
char *ranking_format_table(const json_t *report);

/* The same, but a stack or a lock's holder takes several. */
void ranking_print(const json_t *report);
