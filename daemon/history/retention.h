/* Keeps the history within its limits. It goes a batch at a time, the oldest first. */
#pragma once

#include "archive.h"

typedef struct {
    uint64_t age_ns;
    uint64_t size_bytes;
    uint64_t min_free_bytes;
} Limits;

/* Of the file and its log. */
uint64_t retention_size_bytes(const char *path);

/*
 * Returns whether the disk has its floor of free space. If giving up half of the history would not restore that, then
 * something else is filling the disk, and the history, which may show what, is kept.
 */
bool retention_apply(Archive *archive, const char *path, int64_t boot, Limits limits);
