/*
 * One program that one process runs, as of the last event or sample that it was told of.
 *
 * A process that is followed from its fork or exec gets its mappings from events alone. Any other is read from /proc
 * at its first sample, and so is one whose events were lost, or whose files could not all be opened. One thread at a
 * time may use a process.
 */
#pragma once

#include "event.h"
#include "identity.h"
#include "mappings.h"
#include "record.h"
#include "table.h"

typedef struct {
    Identity identity;
    bool is_sampled;
    GArray *mappings;
    uint32_t generation;  /* changes when a file is mapped */
    bool has_jit;         /* it has had executable memory that is no ELF file */
    uint64_t followed_ns; /* its mappings are known from here on; 0 if they are not */
    uint64_t next_read_ns;
    uint64_t retry_ns; /* when to try again what could not be opened; 0 if there is nothing */
    unsigned n_retries;
    Table inodes; /* of the files that it holds open, once it has more than a few mappings */
    File *program;
    int memory_fd;
    Catalog *catalog;
    Counters *counters;
} Process;

Process *process_new(pid_t pid, Catalog *catalog, Counters *counters);
void process_free(Process *process);

/* A process that has just been forked, or has just left its program if `parent` is NULL. */
void process_begin(Process *process, const Process *parent, uint64_t time_ns);

void process_map(Process *process, const Event *map);

/* Whether a sample can be this process's. */
bool process_matches(const Process *process, const struct record *record);

/* Gets ready for a sample with a user stack. Events may have been lost up to `lost_ns`. */
void process_meet(Process *process, const struct record *record, uint64_t lost_ns);

/* Learns from /proc which process it is, unless a sample has told. False if it has ended. */
bool process_identify(Process *process);

/* Reads the mappings again if that has not been done lately, for the few changes that have no event. */
bool process_refresh(Process *process);

/* NULL if unknown. */
Module *process_program(const Process *process);

/* Reads up to `size` bytes of its memory, and returns how many it could. */
size_t process_read(Process *process, uint64_t address, void *buffer, size_t size);

bool process_write(Process *process, uint64_t address, const void *bytes, size_t size);

/* How a binary reaches a file that the process maps. */
Access process_access(Process *process, const File *file);
