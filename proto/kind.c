#include "kind.h"

#include <string.h>

const Kind KINDS[N_KINDS] = {
    {KIND_CPU, "cpu", {"samples", "count"}, {"cpu", "nanoseconds"}, {"cpu", "nanoseconds"}},
};

const Kind *kind_find(const char *name) {
    if (!name || !*name)
        return &KINDS[KIND_CPU];
    for (const Kind *kind = KINDS; kind < KINDS + N_KINDS; kind++)
        if (strcmp(kind->name, name) == 0)
            return kind;
    return NULL;
}
