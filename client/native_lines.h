/* Source lines and inlined functions for a profile's native code, from the files that are still as they were. */
#pragma once

#include "profile.h"

/* It says which files it cannot read. */
void native_lines_add(Profile *profile);
