/* A walk up one sample's stack: the bytes that were copied, and the registers of the frame that it has reached. */
#pragma once

#include "cursor.h"
#include "footprints.h"
#include "process.h"

/* What a step led to: the caller, the root, or one of the reasons why a stack is incomplete. */
#define STEP_FAILURES(X) \
    X(NO_RULE, "no unwind information") \
    X(BAD_RETURN, "bad return address") \
    X(UNMAPPED, "unmapped code") \
    X(UNOPENED, "file out of reach") \
    X(REWRITTEN, "file rewritten") \
    X(OFF_STACK, "stack not readable") \
    X(STACK_CUT, "stack too large") \
    X(STACK_DROPPED, "stack dropped") \
    X(TOO_DEEP, "too deep") \
    X(LOOP, "loop") \
    X(32_BIT, "32-bit code") \
    X(JAVA_FRAME, "unknown Java frame") \
    X(CODE_GONE, "JIT code gone") \
    X(STALLED, "read stalled") \
    X(WOKE, "woke while read")

typedef enum {
    STEP_CALLER,
    STEP_ROOT,
    STEP_PASS, /* a runtime's answer for code that is not its own */
#define X(id, reason) STEP_##id,
    STEP_FAILURES(X)
#undef X
    N_STEPS
} Step;

typedef struct {
    uint64_t registers[N_REGISTERS];
    uint32_t unknown; /* a bit for each register */
    bool is_return;   /* the program counter is a return address, not a place of interruption */
} Position;

typedef struct {
    const struct record *record;
    Process *process;
    Stack *stack;
    Position at;
    const Mapping *mapping; /* the last one found */
    const uint8_t *regions[MAX_REGIONS];
    Footprints footprints;
    uint64_t frameless_sp; /* of JIT code that has called out before it has built its frame */
} Walk;

Walk walk_begin(const struct record *record, const uint8_t *bytes, Process *process, Stack *stack);

/* The copied region that has an address, with the cursor there. */
static inline Cursor walk_region(const Walk *walk, uint64_t address) {
    for (int i = 0; i < MAX_REGIONS; i++) {
        const struct stack_region *region = &walk->record->regions[i];

        if (address - region->start < region->size_bytes)
            return (Cursor){walk->regions[i], region->size_bytes, address - region->start};
    }
    return cursor_make(NULL, 0);
}

/* The copied stack from an address on. */
static inline Cursor walk_bytes(const Walk *walk, uint64_t address) {
    Cursor region = walk_region(walk, address);

    return region.data ? cursor_make(region.data + region.position, cursor_left(&region)) : region;
}

static inline bool walk_read(const Walk *walk, uint64_t address, uint64_t *ret_word) {
    Cursor bytes = walk_region(walk, address);

    *ret_word = cursor_u64(&bytes);
    return !bytes.failed;
}

static inline const Mapping *walk_find_mapping(Walk *walk, uint64_t address) {
    if (!walk->mapping || address < walk->mapping->range.start || address >= walk->mapping->range.end)
        walk->mapping = ranges_find(walk->process->mappings, address);
    return walk->mapping;
}

/* As binary_site, and fails with -ENOENT if the file could not be opened, and -ESTALE if it is newer than the sample.
 */
int walk_find_site(Walk *walk, const Mapping *mapping, uint64_t address, Arrival arrival, Site *site, FullRule *full);

/* Whether a call can return to an address. In JIT code, any can. */
bool walk_is_return_address(Walk *walk, uint64_t pc);

/* Each moves the walk to the caller, or leaves it as it is and says why not. */
Step walk_apply(Walk *walk, const Rule *rule);
Step walk_apply_full(Walk *walk, const FullRule *rule);
Step walk_leave_signal(Walk *walk);

/* A rule for the walk's place, from the instructions in the process's memory. */
Rule walk_deduce(Walk *walk, unsigned max_instructions);
