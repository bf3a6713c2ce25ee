/*
 * The contents of one file, shared by all the processes that map it: a cache from offset to frame and unwind rule.
 * A hit takes only a short lock. A miss reads the file, which may never answer, so misses queue on a lock of their own
 * and give up on it.
 */
#pragma once

#include <sys/stat.h>

#include "stack.h"
#include "survey.h"
#include "table.h"

typedef struct Binary Binary;

Binary *binary_new(const char *path, const struct stat *status, Counters *counters);
void binary_free(Binary *binary);

size_t binary_size_bytes(const Binary *binary);

/* False if the file may have had other contents at that time. */
bool binary_predates(const Binary *binary, uint64_t time_ns);

/* NULL if it is no ELF file, or does not answer. */
Module *binary_module(Binary *binary, int fd);
bool binary_is_damaged(Binary *binary);

/* Lends the cache, of Site by binary_key, for a run of hits. Nothing may block until it is given back. */
const Table *binary_borrow_sites(Binary *binary);
void binary_return_sites(Binary *binary);

static inline uint64_t binary_key(uint64_t offset, Arrival arrival) {
    return offset * N_ARRIVALS + arrival;
}

/*
 * As survey_site, but the frame lives as long as the binary or until `stack` is reset. Fails with -ENOEXEC if it is no
 * ELF file, and -ETIMEDOUT if it does not answer.
 */
int binary_site(Binary *binary, const Access *access, uint64_t offset, Arrival arrival, Stack *stack, Site *site,
                FullRule *full);
