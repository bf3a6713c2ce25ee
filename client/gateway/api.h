/* The paths under /api/, which are the page's own. Any thread may call. */
#pragma once

#include "memo.h"
#include "provider.h"
#include "upstream.h"

/* `name` is what follows the prefix. `memo` keeps the answers about a saved profile. */
Reply api_answer(Upstream *upstream, const Provider *provider, Memo *memo, const Request *request, const char *name);
