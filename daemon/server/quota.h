/*
 * What each user may have at once, and all of them together, so that nobody can slow the machine or shut others out.
 * Root has what is left, and a part is always left. Any thread may call.
 */
#pragma once

#include "selector.h"
#include "settings.h"

typedef struct Quota Quota;

typedef struct {
    unsigned n_connections;
    unsigned n_recordings;
    unsigned n_samplers; /* recordings with a frequency of their own */
    unsigned frequency_hz;
} Claim;

Quota *quota_new(const Settings *settings);
void quota_free(Quota *quota);

/* Returns NULL, or why it is refused, for the caller to free. */
char *quota_take(Quota *quota, const Viewer *viewer, Claim claim);
void quota_give_back(Quota *quota, const Viewer *viewer, Claim claim);

/* Between these a connection may work hard. Each user's take turns at that, and give way to the machine's own work. */
void quota_begin_work(Quota *quota, const Viewer *viewer);
void quota_end_work(Quota *quota, const Viewer *viewer);
