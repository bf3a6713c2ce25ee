/* Source lines and inlined functions, from DWARF. Each unit that has one of the addresses is read once. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* For each address, an array of [function, file, line], innermost first. It is empty where nothing is known. */
json_t *dwarf_lines_find(int fd, const uint64_t *addresses, size_t n_addresses);
