/*
 * The files that processes map. A File is a descriptor, shared by those who reach the file through the same mount and
 * closed with the last of their mappings, so that it never keeps a mount busy on its own. Its Binary stays a while
 * longer, for the next process to run the same program. So does a File on a root file system, for a few seconds, since
 * opening libraries is most of what a short process costs. Any thread may call.
 */
#pragma once

#include "binary.h"

typedef struct Catalog Catalog;

typedef struct {
    int fd;
    Binary *binary;
    const char *path;
} File;

Catalog *catalog_new(Counters *counters);
void catalog_free(Catalog *catalog);

/* The file that an O_PATH descriptor names, or NULL. `path` is only a label. */
File *catalog_open(Catalog *catalog, int path_fd, const char *path);

/* A file that is still open, if it is surely the one that was mapped at that time. Otherwise NULL. */
File *catalog_recall(Catalog *catalog, const char *path, uint64_t device, uint64_t inode, uint64_t mapped_ns);

/* The vDSO of 64-bit processes, or NULL. */
File *catalog_vdso(Catalog *catalog);

/* Frees the files and binaries that nobody has used lately. */
void catalog_trim(Catalog *catalog);

/* Both accept NULL. */
File *file_ref(File *file);
void file_unref(File *file);
