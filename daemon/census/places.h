/* The labels of cgroups, by their ids. Any thread may call. */
#pragma once

#include "labels.h"
#include "record.h"

typedef struct Places Places;

Places *places_new(void);
void places_free(Places *places);

/*
 * For the caller to release. Finding them can read files that do not answer. NULL if they cannot be found for now, as
 * when the daemon has no descriptors left.
 */
Labels *places_find(Places *places, struct cgroups cgroups);

/* Only if they have been found before. */
Labels *places_recall(Places *places, struct cgroups cgroups);

/* A runtime may write a container's name down only just before it runs the program. Call this at each exec. */
void places_doubt(Places *places);
