/* Names for the code of BPF programs, as kallsyms would give them. Asking the programs themselves is far cheaper. */
#pragma once

#include "frame.h"

typedef struct BpfNames BpfNames;

/* It knows no program until it is updated. */
BpfNames *bpf_names_new(Module *module);
void bpf_names_free(BpfNames *names);

/* A number that changes with the set of loaded programs. */
uint64_t bpf_names_take_signature(void);

/* Lists the programs again, if that signature is new. */
void bpf_names_update(BpfNames *names, uint64_t signature);

/* The frame is borrowed until the next update. NULL unless a known program is there, as it was at `time_ns`. */
Frame *bpf_names_find(BpfNames *names, uint64_t address, uint64_t time_ns);
