/* One recording, from its start to its profile. It runs on its client's thread. */
#pragma once

#include "delivery.h"

typedef struct {
    Recording recording;
    uint64_t duration_ns; /* 0 for until it is stopped */
    unsigned budget_percent;
    int command_pidfd; /* negative unless it is of a command */
} RecorderOrder;

/*
 * Tells the client that it has started, and records until the time is up, the budget is spent, or the client speaks or
 * leaves. Fails if the connection does. `*ret_refusal` is NULL, or a reason to refuse for the caller to free. The
 * recording's times say what it covers.
 */
int recorder_run(RecorderOrder *order, Delivery *delivery, char **ret_refusal);
