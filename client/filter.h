/* Narrows a profile that was read from a file, as the daemon narrows its own. */
#pragma once

#include "framing.h"
#include "profile.h"

/* Fails if the profile has no labels to select by. */
int filter_by_selection(Profile *profile, const Wire__Selection *selection);
