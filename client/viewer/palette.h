/* The colours of the kinds of frame, in the page and in SVG. */
#pragma once

#include "frame_names.h"

typedef struct {
    const char *name;
    const char *colour;
} Paint;

extern const Paint PALETTE[KIND_OF_INLINED + 1];
