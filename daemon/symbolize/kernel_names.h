/*
 * Names for kernel addresses, from kallsyms. The core kernel never changes. Modules and BPF programs come and go, so
 * an address outside the core is named only after a check that what was there still is.
 */
#pragma once

#include "stack.h"

typedef struct KernelNames KernelNames;

KernelNames *kernel_names_new(void);
void kernel_names_free(KernelNames *names);

/* Pushes the frames of a call chain, leaf first, that was taken at `time_ns`. Any thread may call. */
void kernel_names_push(KernelNames *names, const uint64_t *addresses, size_t n_addresses, uint64_t time_ns,
                       Stack *stack);
