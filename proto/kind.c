#include "kind.h"

#include <string.h>

const Kind KINDS[N_KINDS] = {
    {KIND_CPU, "cpu", true, {"samples", "count"}, {"cpu", "nanoseconds"}, {"cpu", "nanoseconds"}},
    {KIND_ALLOC, "alloc", true, {"alloc_objects", "count"}, {"alloc_space", "bytes"}, {"space", "bytes"}},
    {KIND_LIVE, "live", false, {"inuse_objects", "count"}, {"inuse_space", "bytes"}, {"space", "bytes"}},
    {KIND_FAULTS, "faults", true, {"faults", "count"}, {NULL}, {"faults", "count"}},
    {KIND_WALL, "wall", false, {"samples", "count"}, {"wall", "nanoseconds"}, {"wall", "nanoseconds"}, .is_wait = true},
    {KIND_LOCK,
     "lock",
     false,
     {"samples", "count"},
     {"delay", "nanoseconds"},
     {"delay", "nanoseconds"},
     .is_wait = true},
    {KIND_PROCESS, "process", true, {"events", "count"}, {"status", "count"}, {"events", "count"}, true},
    {KIND_JVM, "jvm", true, {"events", "count"}, {"value", "count"}, {"events", "count"}, true},
    {KIND_MEMORY, "memory", true, {"events", "count"}, {"value", "bytes"}, {"events", "count"}, true},
    {KIND_LOSS, "loss", true, {"samples", "count"}, {"span", "nanoseconds"}, {"samples", "count"}, true},
};

const Kind *kind_find(const char *name) {
    if (!name || !*name)
        return &KINDS[KIND_CPU];
    for (const Kind *kind = KINDS; kind < KINDS + N_KINDS; kind++)
        if (strcmp(kind->name, name) == 0)
            return kind;
    return NULL;
}
