/*
 * The names that a JIT compiler lists in a file, by address. The newest entry for an address wins. A name stays in the
 * file until a sample needs it, since few ever do.
 */
#pragma once

#include "counters.h"
#include "frame.h"

typedef struct JitNames JitNames;

JitNames *jit_names_new(Counters *counters);
void jit_names_free(JitNames *names);

void jit_names_clear(JitNames *names);

/* The name is `length` bytes, which are also at `offset` in the file. */
void jit_names_add(JitNames *names, uint64_t start, uint64_t size_bytes, const char *name, size_t length,
                   uint64_t offset);

void jit_names_move(JitNames *names, uint64_t from, uint64_t to, uint64_t size_bytes);

/* The frame lives until the next change. -ENOENT if there is none, -ESTALE if the file no longer has its name. */
int jit_names_find(JitNames *names, int fd, uint64_t address, Frame **ret);

/*
 * Some compilers write a name down long after its code has run. This is an unknown frame for an address, which gets its
 * name from the first entry to come, in the samples that have it too. NULL if there are too many.
 */
Frame *jit_names_promise(JitNames *names, uint64_t address);

/* Call it after entries have been added. */
void jit_names_keep_promises(JitNames *names, int fd);

bool jit_names_has_promises(const JitNames *names);
