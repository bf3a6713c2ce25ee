#include "mapped_file.h"

#include <inttypes.h>
#include <stdio.h>

#include "descriptor.h"

enum {
    MAX_SCANNED_MAPPINGS = 4096
};

/* overlayfs puts its layer in the high bits of some inode numbers and not of others. */
static bool has_inode(int fd, const Event *map, struct stat *status) {
    return fd >= 0 && fstat(fd, status) == 0 && (uint32_t)status->st_ino == (uint32_t)map->inode;
}

static int open_by_range(pid_t id, const Event *map) {
    struct stat status;
    char path[96];

    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, id, map->start, map->end);
    scoped_fd fd = open(path, O_PATH | O_CLOEXEC);
    return has_inode(fd, map, &status) ? g_steal_fd(&fd) : -ENOENT;
}

/* Inode numbers are reused at once, so a file that has changed since the mapping was made proves nothing. */
static int open_by_path(const char *root, const Event *map, bool needs_device) {
    scoped_fd root_fd = open(root, O_PATH | O_CLOEXEC);
    scoped_fd fd = descriptor_find_in_root(root_fd, map->path);
    struct stat status;

    if (!has_inode(fd, map, &status) || (needs_device && status.st_dev != map->device))
        return -ENOENT;
    return descriptor_predates(&status, map->time_ns) ? g_steal_fd(&fd) : -ENOENT;
}

/* A loader maps a whole file and then cuts the mapping up, so its range may be gone. */
static int open_by_part(pid_t id, const Event *map) {
    g_autofree char *path = g_strdup_printf("/proc/%d/map_files", id);
    g_autoptr(GDir) ranges = g_dir_open(path, 0, NULL);
    const char *range;

    for (int i = 0; ranges && i < MAX_SCANNED_MAPPINGS && (range = g_dir_read_name(ranges)); i++) {
        char *dash;
        Event part = {.inode = map->inode, .start = strtoull(range, &dash, 16)};

        part.end = strtoull(dash + 1, NULL, 16);
        int fd = part.start < map->end && part.end > map->start ? open_by_range(id, &part) : -ENOENT;
        if (fd >= 0)
            return fd;
    }
    return -ENOENT;
}

File *mapped_file_open(Catalog *catalog, const Identity *identity, const Event *map) {
    File *kept = catalog_recall(catalog, map->path, map->device, map->inode, map->time_ns);
    char root[32];

    if (kept)
        return kept;
    scoped_fd fd = open_by_range(identity->pid, map);
    snprintf(root, sizeof root, "/proc/%d/root", identity->pid);
    if (fd < 0 && identity->tid != identity->pid)
        fd = open_by_range(identity->tid, map);
    if (fd < 0)
        fd = open_by_path("/", map, true);
    if (fd < 0)
        fd = open_by_path(root, map, false);
    if (fd < 0)
        fd = open_by_path(HOST_ROOT, map, true);
    if (fd < 0)
        fd = open_by_part(identity->pid, map);
    return fd < 0 ? NULL : catalog_open(catalog, fd, map->path);
}
