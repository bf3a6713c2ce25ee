/* What every report of a profile begins with. */
#pragma once

#include "sheet.h"

/* An object with `type`, `unit`, `total`, `time_ns`, `duration_ns`, and if they are known, `samples` and `is_scant`. */
json_t *summary_report(const Profile *profile, int value_index);

/* Of a report that has those, and may have `rows` and `row_count`. */
char *summary_format(const json_t *report);
