/* Copies the stores' new samples into the archive, and keeps that in shape. One thread at a time may use it. */
#pragma once

#include "retention.h"
#include "store.h"

typedef struct Scribe Scribe;

/* `stores` has one for each kind. `boot_id` is the kernel's. */
Scribe *scribe_new(const char *directory, const char *boot_id, Store *const *stores);
void scribe_free(Scribe *scribe);

/*
 * Writes what is new, which is all there is up to `until_ns`. Returns NULL, or why it cannot, for the caller to free:
 * the next call then tries again, with all that the stores still have.
 */
char *scribe_write(Scribe *scribe, uint64_t until_ns, Limits limits, bool is_last);

/* Whether, as of the last write, there is a file that is this daemon's to read. */
bool scribe_has_archive(const Scribe *scribe);

/* Moves a damaged file out of the way, so that the next write begins a new one. */
void scribe_set_aside(Scribe *scribe);
