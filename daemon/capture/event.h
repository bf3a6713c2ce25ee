/* Something that changed a process's address space. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

typedef enum {
    EVENT_FORK,
    EVENT_EXEC,
    EVENT_MAP,  /* of executable memory */
    EVENT_GONE, /* the process is not, or no longer, to be followed */
    EVENT_LOST, /* any process may have changed unseen */
} EventType;

typedef struct {
    EventType type;
    uint64_t time_ns;
    pid_t pid;
    pid_t parent;
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    dev_t device;
    char path[];
} Event;

static inline Event *event_new(Event fields, const char *path) {
    size_t path_bytes = strlen(path) + 1;
    Event *event = g_malloc(sizeof fields + path_bytes);

    *event = fields;
    memcpy(event->path, path, path_bytes);
    return event;
}
