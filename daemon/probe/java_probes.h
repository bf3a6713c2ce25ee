/* The probes on one JVM's slow allocations: where they go, what they cost, and when they must come off. */
#pragma once

#include "jvm.h"
#include "uprobes.h"

typedef struct JavaProbes JavaProbes;

/* `index` is below MAX_JVMS, and is no other JVM's. */
JavaProbes *java_probes_new(Uprobes *uprobes, Jvm *jvm, uint16_t index);
void java_probes_free(JavaProbes *probes);

/* Places them, or takes them off. Call it about once a second. Returns why they cannot be on, which is never freed, or
 * NULL. */
const char *java_probes_tend(JavaProbes *probes, bool are_wanted, uid_t owner);
