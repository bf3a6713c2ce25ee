/* The paths under /api/, which are the page's own. Any thread may call. */
#pragma once

#include "provider.h"
#include "upstream.h"

/* `name` is what follows the prefix. */
Reply api_answer(Upstream *upstream, const Provider *provider, const Request *request, const char *name);
