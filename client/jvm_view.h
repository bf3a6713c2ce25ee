/* The daemon's report on a JVM, for people or as JSON. */
#pragma once

#include <stdbool.h>

#include "framing.h"

void jvm_view_print(const Wire__Jvm *jvm, bool with_compiled, bool as_json);
