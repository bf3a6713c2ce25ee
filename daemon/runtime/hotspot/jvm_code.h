/* One compiled method's instructions, and which methods each run of them is from. */
#pragma once

#include "arena.h"
#include "jvm.h"
#include "wire.pb-c.h"

/* The message lives in the arena. NULL if the JVM no longer has that compilation. */
Wire__Code *jvm_code_read(Jvm *jvm, uint32_t compile_id, Arena *arena);
