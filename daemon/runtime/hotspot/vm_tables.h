/* The tables in which HotSpot describes its own structures to debuggers (VMStructs). They survive stripping. */
#pragma once

#include "vm_memory.h"

typedef struct {
    GHashTable *fields; /* of Field, by "Type::member". The size is 0 where the table has no type. */
    GHashTable *sizes;  /* by type */
    Range variables;    /* from the first of the JVM's variables that it lists to the last */
} VmTables;

/* Whatever cannot be read is absent. */
VmTables vm_tables_read(VmMemory *memory, const Mapping *library);

void vm_tables_clear(VmTables *tables);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VmTables, vm_tables_clear)
