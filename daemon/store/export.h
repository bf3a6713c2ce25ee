/* A query's samples as a profile. */
#pragma once

#include "builder.h"
#include "store.h"

void export_samples(Store *store, const Query *query, Builder *builder);
