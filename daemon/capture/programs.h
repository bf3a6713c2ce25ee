/* The BPF programs, loaded and confined. */
#pragma once

#include <glib.h>

#include "record.h"
#include "scope.h"

#include "profd.skel.h"

int programs_load(const Scope *scope, uint32_t stack_limit_bytes, struct profd_bpf **ret);
