/* Events, which are stored as samples whose one frame says what has happened. Any thread may call. */
#pragma once

#include "store.h"

typedef struct Timeline Timeline;

/* `stores` has one for each kind. */
Timeline *timeline_new(Store *const *stores);
void timeline_free(Timeline *timeline);

void timeline_add(Timeline *timeline, KindId kind, const char *name, Sample sample, Origin *origin);
