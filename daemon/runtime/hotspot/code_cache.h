/* The JVM's generated code: heaps of blobs, each a compiled method, the interpreter or some stubs. */
#pragma once

#include "jvm.h"

#include "clock.h"

typedef enum {
    BLOB_METHOD,
    BLOB_INTERPRETER,
    BLOB_STUBS,
} BlobKind;

enum {
    LEVEL_NATIVE = 0, /* the wrapper of a native method */
    LEVEL_C2 = 4,
    MAX_BLOB_NAME_BYTES = 64,
};

typedef struct {
    Range range;
    BlobKind kind;
    uint32_t frame_bytes;
    uint64_t identity;   /* changes when the blob is freed */
    uint64_t checked_ns; /* when it was last seen to be there */
    uint64_t trusted_ns; /* an earlier sample may be of the blob that it replaced */
    bool is_gone;
    uint64_t code;
    uint64_t frame_complete;
    union {
        char name[MAX_BLOB_NAME_BYTES];
        struct {
            uint64_t method;
            uint32_t id;
            uint8_t level;
            bool is_osr;
            bool is_in_use;
            int32_t original_pc_offset; /* from the stack pointer, in a frame that is to be deoptimised */
            uint64_t entry;
            uint64_t stubs;
            uint64_t deopt_handlers[2];
            uint64_t oop_maps;
            Range records; /* PcDescs */
            uint64_t scopes;
            uint64_t metadata;
        };
    };
} Blob;

/* The size of a compiled method's code, without the stubs that follow it. */
static inline uint64_t blob_body_bytes(const Blob *blob) {
    return (blob->stubs > blob->code && blob->stubs < blob->range.end ? blob->stubs : blob->range.end) - blob->code;
}

/* Code is freed only after it has stopped running for some time, unless the cache is churning. */
#define BLOB_TRUST_NS (3 * NS_PER_SECOND)

typedef struct CodeCache CodeCache;

CodeCache *code_cache_new(Jvm *jvm);
void code_cache_free(CodeCache *cache);

bool code_cache_contains(CodeCache *cache, uint64_t address);

/* The blob at an address, or NULL. It is counted by reference, as a GRcBox, and the cache holds one for now. */
Blob *code_cache_find(CodeCache *cache, uint64_t address);

/* Whether a blob is still there. It is looked at only if the sample is newer than the last look. */
bool code_cache_check(CodeCache *cache, Blob *blob);

/* Whether code has lately been freed soon after it ran. */
bool code_cache_is_churning(const CodeCache *cache);

void code_cache_forget(CodeCache *cache);

/* Visits the compiled methods that there are now. */
void code_cache_visit(CodeCache *cache, void (*visit)(void *context, const Blob *blob), void *context);
