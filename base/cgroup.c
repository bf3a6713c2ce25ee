#include "cgroup.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "descriptor.h"

enum {
    FILEID_KERNFS = 0xfe
};

static int open_directory(const char *directory) {
    scoped_fd fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs file_system;

    if (fd < 0 || fstatfs(fd, &file_system) < 0)
        return -errno;
    return file_system.f_type == CGROUP2_SUPER_MAGIC ? g_steal_fd(&fd) : -EMEDIUMTYPE;
}

static const char *mount_point(void) {
    struct statfs file_system;

    if (statfs("/sys/fs/cgroup", &file_system) == 0 && file_system.f_type == CGROUP2_SUPER_MAGIC)
        return "/sys/fs/cgroup";
    return "/sys/fs/cgroup/unified";
}

int cgroup_open(const char *name) {
    int fd = open_directory(name);
    if (fd != -ENOENT || !*name)
        return fd;
    g_autofree char *directory = g_build_filename(mount_point(), name, NULL);
    return open_directory(directory);
}

const char *cgroup_strerror(int error) {
    if (error == -EMEDIUMTYPE)
        return "it is not a cgroup v2 directory (`findmnt -t cgroup2` shows where those are)";
    return error == -ENOENT ? "there is no such cgroup" : g_strerror(-error);
}

const char *cgroup_root(bool is_legacy) {
    return is_legacy ? "/sys/fs/cgroup/pids" : mount_point();
}

char *cgroup_path_of_id(uint64_t id, bool is_legacy) {
    const char *root = cgroup_root(is_legacy);
    scoped_fd root_fd = id ? open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    g_autofree struct file_handle *handle = g_malloc(sizeof *handle + sizeof id);

    *handle = (struct file_handle){.handle_bytes = sizeof id, .handle_type = FILEID_KERNFS};
    memcpy(handle->f_handle, &id, sizeof id);
    scoped_fd fd = root_fd < 0 ? -1 : open_by_handle_at(root_fd, handle, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return NULL;

    g_autofree char *directory = descriptor_path(fd);
    if (!directory || !g_str_has_prefix(directory, root))
        return NULL;
    return g_strdup(directory[strlen(root)] ? directory + strlen(root) : "/");
}

bool cgroup_is_within(const char *path, const char *ancestor) {
    size_t length = g_str_equal(ancestor, "/") ? 0 : strlen(ancestor);

    return strncmp(path, ancestor, length) == 0 && (path[length] == '\0' || path[length] == '/');
}
