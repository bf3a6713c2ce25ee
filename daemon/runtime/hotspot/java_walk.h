/*
 * One step through a JVM's generated code.
 *
 * At a call, every frame has a known shape. An interrupt can come anywhere: while a frame is half built, or in a stub
 * that nothing describes. The ways in which the caller could then be found are tried in order, and one is taken only
 * if the next few frames above it are sound too.
 */
#pragma once

#include "java_sites.h"

typedef struct {
    Jvm *jvm;
    JavaSites *sites;
    Walk *walk;
    uint64_t call_stub_return; /* where the outermost of a run of Java frames returns to */
} JavaWalk;

Step java_walk_step(const JavaWalk *java);
