/* A running HotSpot JVM, as far as its tables describe it. */
#pragma once

#include "layout.h"

typedef struct {
    Layout layout;
    unsigned version; /* as in 8 or 21 */
    VmMemory memory;
} Jvm;

/* The mapping of libjvm.so, or NULL. */
const Mapping *jvm_find_library(const Process *process);

/*
 * Fails with -ENOENT if the process has no JVM, -EAGAIN if that has not got far enough, and -EPROTO if its layout is
 * unknown. `*ret_lacking` then names what its tables lack.
 */
int jvm_open(Process *process, Jvm **ret, const char **ret_lacking);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Jvm, g_free)

typedef struct {
    uint64_t address; /* 0 if there is no such flag */
    bool is_default;  /* nobody has set it */
} JvmFlag;

JvmFlag jvm_find_flag(Jvm *jvm, const char *name);
bool jvm_flag_is_on(Jvm *jvm, const char *name);

/* The text of a Symbol, as UTF-8. NULL if it cannot be read. */
char *jvm_read_symbol(Jvm *jvm, uint64_t symbol);
/* The same for one in a constant pool. */
char *jvm_read_constant(Jvm *jvm, uint64_t pool, uint64_t index);

/* A number in the JVM's compressed streams (UNSIGNED5). */
uint32_t jvm_decode_number(const Jvm *jvm, Cursor *stream);
