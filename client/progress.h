/* A bar on standard error, if that is a terminal. */
#pragma once

#include <stdint.h>

void progress_show(uint64_t elapsed_ns, uint64_t duration_ns);
void progress_hide(void);
