/*
 * Which methods are running at a place in a compiled method, and at which bytecodes.
 *
 * The compiler leaves a record at each call and safepoint. With DebugNonSafepoints it leaves one after every run of
 * instructions from the same place in the source. Without, an instruction between two records may belong to any inlined
 * method, so only what both records agree on is reported.
 */
#pragma once

#include "code_cache.h"

enum {
    MAX_SCOPES = 128,
    UNKNOWN_BCI = INT32_MIN,
};

typedef struct {
    uint64_t method;
    int32_t bci;
} JavaScope;

typedef struct {
    bool is_recorded;          /* there is a record at this very place */
    unsigned depth;            /* at least 1 */
    JavaScope all[MAX_SCOPES]; /* the compiled method itself comes first */
} Scopes;

void scopes_find(Jvm *jvm, const Blob *blob, uint64_t pc, bool is_return, Scopes *scopes);

/* Visits the scopes of each record. */
void scopes_visit(Jvm *jvm, const Blob *blob, void (*visit)(void *context, const Scopes *scopes), void *context);

/* Visits each run of instructions, by the offset of its end, with the scopes that a sample within it would get. */
void scopes_visit_ranges(Jvm *jvm, const Blob *blob, void (*visit)(void *context, uint32_t end, const Scopes *scopes),
                         void *context);
