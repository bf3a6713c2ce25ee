/* Text in the form of /proc/PID/status. Each gives the last number on a key's line, or -1. */
#pragma once

#include <sys/types.h>

long proc_status_number(const char *status, const char *key);
long proc_status_read(pid_t id, const char *key);
