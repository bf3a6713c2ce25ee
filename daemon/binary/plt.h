/* The stubs through which a file calls into others. They have no symbols, but their relocations name them. */
#pragma once

#include "image.h"

typedef struct {
    uint64_t start;
    char *target;      /* the caller frees it */
    uint64_t resolver; /* instead of a name: the function of this file that chose the target */
} PltStub;

/* False if the address is in no stub whose target is known. */
bool plt_find(const Image *image, int fd, uint64_t address, PltStub *stub);
