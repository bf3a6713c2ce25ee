/*
 * A profile that only grows, and stays within a collector's default limits.
 *
 * What is added is folded first, as little as will do: a stack that weighs less than some threshold gives up its leaves
 * until it reaches a caller that weighs more, and loses its labels of process and thread. Totals are kept. Nothing that
 * is in the ledger ever moves, so no value falls.
 */
#pragma once

#include "builder.h"

typedef struct Ledger Ledger;

/* With `is_cumulative`, it keeps room for what is added later. */
Ledger *ledger_new(const Kind *kind, int64_t period, bool is_cumulative);
void ledger_free(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

bool ledger_would_fit(const Profile *profile);

/* It must be the daemon's, with addresses that are the same from one profile to the next. */
void ledger_add(Ledger *ledger, const Profile *profile);

size_t ledger_size_bytes(const Ledger *ledger);
Profile *ledger_profile(Ledger *ledger, int64_t time_ns, int64_t duration_ns);
