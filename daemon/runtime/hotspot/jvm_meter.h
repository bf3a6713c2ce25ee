/*
 * A JVM's counters, read again and again, as events. A figure is reported under its key when it has changed, and now
 * and then when it has not. Collections are reported as "collection: NAME", with their number and the sum of their
 * times.
 */
#pragma once

#include "jvm.h"
#include "segment.h"

typedef struct JvmMeter JvmMeter;

JvmMeter *jvm_meter_new(Jvm *jvm, void (*report)(void *context, const char *name, Sample sample), void *context);
void jvm_meter_free(JvmMeter *meter);

/* Returns whether the JVM has collected lately, or is only starting. */
bool jvm_meter_read(JvmMeter *meter);
