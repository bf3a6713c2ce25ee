/* The findings of `diagnose`, the worst first. */
#pragma once

#include "evidence.h"

/* Has "findings", each with `rule`, `title`, `pid`, `comm`, `evidence` and `next`, and "samples". */
json_t *diagnosis_report(const Evidence *evidence, const Question *question);
