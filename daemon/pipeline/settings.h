/* What an operator can set, and the file that sets it: lines of `name = value`, and comments after `#`. */
#pragma once

#include "rules.h"

/* The numbers can change while other threads read them. */
typedef struct {
    _Atomic unsigned frequency_hz;
    _Atomic unsigned stack_limit_kb;
    _Atomic unsigned recent_minutes;
    _Atomic unsigned recent_memory_mb;
    _Atomic unsigned history;
    _Atomic unsigned history_age_seconds;
    _Atomic unsigned history_size_mb;
    _Atomic unsigned history_min_free_mb;
    _Atomic unsigned jvm_precise;
    _Atomic unsigned jvm_alloc;
    _Atomic unsigned faults;
    _Atomic unsigned user_connections;
    _Atomic unsigned user_recordings;
    _Atomic unsigned user_frequency_hz;
    Rules rules;
    Rules wall_rules; /* whose waits are always sampled */
} Settings;

Settings settings_default(void);
void settings_clear(Settings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Settings, settings_clear)

/* All log what is wrong. `where` names the source of the value. */
int settings_load(Settings *settings, const char *path, bool may_be_absent);
int settings_parse(Settings *settings, char *line, const char *where);
int settings_set(Settings *settings, const char *name, const char *value, const char *where);

void settings_assign(Settings *settings, const Settings *from);
