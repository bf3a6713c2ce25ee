/* Whose a sample is: a thread, with the names and the owner that it had then. Immutable, and counted by reference. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "frame.h"
#include "labels.h"
#include "record.h"

typedef struct {
    pid_t pid;
    pid_t tid;
    uint64_t start_time_ns;
    struct owner owner;
    char comm[COMM_BYTES];
    char thread[COMM_BYTES];
    Labels *labels;
    Module *program; /* or NULL */
} Origin;

/* It reads only the record's head. */
Origin *origin_new(const struct record *record, Labels *labels, Module *program);
Origin *origin_ref(Origin *origin);
void origin_unref(Origin *origin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Origin, origin_unref)

/* Makes `*origin`, which is of the same thread or is NULL, that of a later record, and returns it. */
Origin *origin_renew(Origin **origin, const struct record *record, Labels *labels, Module *program);
