/* What a JVM is doing, from its counters and its code cache. */
#pragma once

#include "arena.h"
#include "jvm.h"
#include "wire.pb-c.h"

/* The message lives in the arena. */
Wire__Jvm *jvm_report(Jvm *jvm, Arena *arena);

/* Adds the compiled methods. */
void jvm_report_compiled(Jvm *jvm, Wire__Jvm *report, Arena *arena);
