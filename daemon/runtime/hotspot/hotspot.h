/* Java frames, read from a HotSpot JVM with no help from it. */
#pragma once

#include "java_locks.h"
#include "runtime.h"

extern const RuntimeType HOTSPOT_RUNTIME;

/*
 * For a JVM that is starting and has just mapped code: has its compilers record where every instruction comes from,
 * unless its command line says otherwise. This is the only write to a JVM's data. False if it is too early.
 */
bool hotspot_make_precise(Runtime *runtime, Process *process);

/* The class at an address, for a sample that has just been walked, as a frame of LABEL_MODULE. NULL if unknown. */
Frame *hotspot_name_class(Runtime *runtime, uint64_t address);

/* Its locks as they are from now on, or NULL if the JVM cannot be read yet. */
JavaLocks *hotspot_locks(Runtime *runtime, Process *process);
