/* How many more descriptors the daemon can open. */
#pragma once

#include <stdbool.h>

/* Whether there are enough for any one request or probe, so that it will not fail halfway and blame its target. */
bool headroom_is_enough(void);

/* This is cheaper, and too high while there are gaps among the descriptors in use. Those are filled first. */
unsigned headroom_estimate(void);
