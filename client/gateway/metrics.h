/* The daemon's status in Prometheus's format. */
#pragma once

#include "upstream.h"

Reply metrics_answer(Upstream *upstream);
