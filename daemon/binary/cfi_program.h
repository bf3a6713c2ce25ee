/* Runs a function's call frame instructions up to an address. */
#pragma once

#include "cfi_entry.h"
#include "rule.h"

/* `full` is set if the result is RULE_FULL. */
Rule cfi_program_run(const Cie *cie, const Fde *fde, uint64_t address, FullRule *full);
