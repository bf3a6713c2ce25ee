/* The frames of a profile's locations, numbered so that frames with the same name have the same number. */
#pragma once

#include "profile.h"
#include "tier.h"

typedef struct {
    const char *name;
    const char *module; /* the file's name, or "" if there are several or none */
} FrameName;

typedef struct {
    GArray *names;    /* of FrameName, by number */
    GArray *numbers;  /* of uint32_t: each location's, leaf first */
    uint32_t *starts; /* where those of a location are, by its id minus one, and where the last ones end */
    uint8_t *tiers;   /* by the same */
    GStringChunk *texts;
} FrameNames;

/* With `by_line`, a name has its source file and line after it, where those are known. */
FrameNames *frame_names_new(const Profile *profile, bool by_line);
void frame_names_free(FrameNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FrameNames, frame_names_free)

/* Replaces the contents of `stack`, an array of uint32_t, with the numbers of a sample's frames, leaf first. */
void frame_names_stack(const FrameNames *names, const Pprof__Sample *sample, GArray *stack);

enum {
    KIND_OF_INLINED = N_TIERS /* beside the tiers, as a kind of frame */
};

/* The same with their kinds, in an array of bytes. */
void frame_names_kinds(const FrameNames *names, const Pprof__Sample *sample, GArray *kinds);
