/* File descriptors: closing by scope, and reading at an offset. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

static inline void descriptor_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

#define scoped_fd __attribute__((cleanup(descriptor_close))) int

/* Reads all `size` bytes, or fails. */
int descriptor_read(int fd, uint64_t offset, void *buffer, size_t size);

/* The same into new memory, with a NUL after it. NULL on failure. */
void *descriptor_load(int fd, uint64_t offset, size_t size);

/* The string at an offset, cut at `max_length`. NULL on failure. */
char *descriptor_load_string(int fd, uint64_t offset, size_t max_length);

/* Reads to the end, or fails with -EFBIG past `max_bytes`. */
int descriptor_read_rest(int fd, size_t max_bytes, GString **ret);

/* A whole file of unknown size, such as one in /proc, up to 32 MB. NULL, with errno set, on failure. */
char *descriptor_load_text(int directory_fd, const char *path);
char *descriptor_load_rest(int fd);

/* A number that changes with the file's size and its time of modification. */
uint64_t descriptor_stamp(int fd);

/* Whether nothing about a file has changed since that time, by the samples' clock. */
bool descriptor_predates(const struct stat *status, uint64_t time_ns);

/* The path that the kernel gives for a descriptor, or NULL. */
char *descriptor_path(int fd);

/* Opens for reading what an O_PATH descriptor names, if that is a regular file. Opening anything else can act on it. */
int descriptor_open_regular(int path_fd);

/* The files as the rest of the machine sees them, from within a container or a sandbox too. */
#define HOST_ROOT "/proc/1/root"

/* Opens a regular file as a process with the root `root_fd` would find it. No link leads out of that root. */
int descriptor_open_in_root(int root_fd, const char *path);

/* The same for any file, with O_PATH. */
int descriptor_find_in_root(int root_fd, const char *path);
