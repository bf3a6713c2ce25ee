/* Finds the very file that a process has mapped. Its path is only a hint: it may name another file by now, or here. */
#pragma once

#include "catalog.h"
#include "event.h"
#include "identity.h"

/* NULL if it is out of reach. */
File *mapped_file_open(Catalog *catalog, const Identity *identity, const Event *map);
