/* Machine code as text. */
#pragma once

#include <jansson.h>

#include "cursor.h"

/* Appends an object with `offset`, `size` and `text` for each instruction. The code starts at `offset`. */
void disassembly_append(Cursor code, uint64_t offset, json_t *instructions);
