/*
 * The names of the stubs that share a blob: intrinsics such as arraycopy, and the JVM's own ways in and out.
 *
 * The JVM has a list of them (StubCodeDesc) that its tables leave out. Its head is found among the JVM's variables by
 * its shape, which works in a stripped library too.
 */
#pragma once

#include "code_cache.h"

typedef struct StubNames StubNames;

StubNames *stub_names_new(Jvm *jvm, CodeCache *cache);
void stub_names_free(StubNames *names);

/* The name of the stub at an address, or else that of its blob. It lives until the next call. */
const char *stub_names_find(StubNames *names, const Blob *blob, uint64_t address);
