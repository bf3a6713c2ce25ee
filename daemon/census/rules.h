/* Which units, containers and cgroups are profiled. With none to include, all are. To exclude wins. */
#pragma once

#include "labels.h"

typedef enum {
    RULE_UNITS,
    RULE_CONTAINERS,
    RULE_CGROUPS,
    N_RULE_SUBJECTS,
} RuleSubject;

/* Lists of patterns, each of which may be NULL. */
typedef struct {
    char **include[N_RULE_SUBJECTS];
    char **exclude[N_RULE_SUBJECTS];
} Rules;

Rules rules_copy(const Rules *rules);
void rules_clear(Rules *rules);

bool rules_exist(const Rules *rules);
bool rules_admit(const Rules *rules, const Labels *labels);
