/* What an operator can set, and the file that sets it: lines of `name = value`, and comments after `#`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    unsigned frequency_hz;
    unsigned stack_limit_kb;
    unsigned recent_minutes;
    unsigned recent_memory_mb;
    unsigned jvm_precise;
    unsigned jvm_alloc;
    unsigned faults;
} Settings;

Settings settings_default(void);

/* All log what is wrong, and then leave `settings` as they were. `where` names the source of the value. */
int settings_load(Settings *settings, const char *path, bool may_be_absent);
int settings_parse(Settings *settings, char *line, const char *where);
int settings_set(Settings *settings, const char *name, const char *value, const char *where);
