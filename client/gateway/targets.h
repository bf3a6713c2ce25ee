/* Prometheus's HTTP service discovery: a target for each container, each unit's other processes, and the rest. */
#pragma once

#include "upstream.h"

Reply targets_answer(Upstream *upstream, const Request *request);
