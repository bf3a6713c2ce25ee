/*
 * A JVM's memory. A read costs a system call, and what is wanted together tends to lie together, so small reads go
 * through a cache of blocks. A block serves only the samples that were taken before it was read.
 */
#pragma once

#include "cursor.h"
#include "process.h"

enum {
    VM_BLOCK_BYTES = 1024,
    N_VM_BLOCKS = 64,
};

typedef struct {
    Process *process;
    uint64_t since_ns; /* nothing older than this will do */
    struct {
        uint64_t address;
        uint64_t read_ns;
    } tags[N_VM_BLOCKS];
    uint8_t blocks[N_VM_BLOCKS][VM_BLOCK_BYTES];
} VmMemory;

/* A member of one of the JVM's structures, or with a base of 0, a variable. */
typedef struct {
    uint64_t offset;
    uint8_t size_bytes; /* 0 if this JVM does not have it */
} Field;

/* Fills the buffer, and returns a cursor on it, which has failed if the memory cannot be read. */
Cursor vm_read(VmMemory *memory, uint64_t address, void *buffer, size_t size);

/* Both give 0 for what cannot be read. */
uint64_t vm_load(VmMemory *memory, uint64_t base, Field field);
uint64_t vm_load_word(VmMemory *memory, uint64_t address);

/* A C string, cut to fit. Empty if it cannot be read. */
const char *vm_read_string(VmMemory *memory, uint64_t address, char *buffer, size_t size);

/* From a structure that has been read. */
static inline uint64_t field_get(Cursor structure, Field field) {
    cursor_seek(&structure, field.offset);
    return cursor_unsigned(&structure, field.size_bytes);
}

static inline int64_t field_get_signed(Cursor structure, Field field) {
    cursor_seek(&structure, field.offset);
    return cursor_signed(&structure, field.size_bytes);
}
