/* DWARF expressions, as far as call frame information uses them. */
#pragma once

#include "walk.h"

/* `initial`, unless it is NULL, is on the expression's stack at the start. */
bool expression_evaluate(Cursor program, const Walk *walk, const uint64_t *initial, uint64_t *ret);
