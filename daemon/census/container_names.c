#include "container_names.h"

#include <glob.h>
#include <jansson.h>
#include <pwd.h>
#include <sys/stat.h>

#include "cgroup.h"
#include "descriptor.h"

enum {
    MAX_FILE_BYTES = 16 << 20,
    MAX_NAME_BYTES = 253,
    ID_DIGITS = 64,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(glob_t, globfree)

/* Only if it belongs to `owner`: a user's own files must be no way into anybody else's. */
static json_t *load(const char *path, uid_t owner) {
    scoped_fd root_fd = open(HOST_ROOT, O_PATH | O_CLOEXEC);
    scoped_fd fd = descriptor_open_in_root(root_fd, path + strlen(HOST_ROOT));
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != owner || status.st_size > MAX_FILE_BYTES)
        return NULL;
    g_autofree char *text = descriptor_load(fd, 0, status.st_size);
    return text ? json_loads(text, 0, NULL) : NULL;
}

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static const char *read_docker(const json_t *file, const char *id) {
    const char *name = text_of(file, "Name");

    return name && *name == '/' ? name + 1 : name;
}

static const char *read_containerd(const json_t *file, const char *id) {
    const json_t *annotations = json_object_get(file, "annotations");
    const char *name = text_of(annotations, "io.kubernetes.cri.container-name");

    return name ? name : text_of(annotations, "nerdctl/name");
}

/* Podman's and CRI-O's. */
static const char *read_storage(const json_t *file, const char *id) {
    for (size_t i = 0; i < json_array_size(file); i++)
        if (g_strcmp0(text_of(json_array_get(file, i), "id"), id) == 0)
            return json_string_value(json_array_get(json_object_get(json_array_get(file, i), "names"), 0));
    return NULL;
}

#define STORAGE "/containers/storage/{overlay,vfs,btrfs,zfs}-containers/{,volatile-}containers.json"

static const struct {
    const char *pattern; /* with the id for `%s` */
    bool is_in_home;
    const char *(*read)(const json_t *file, const char *id);
} SOURCES[] = {
    {"/var/lib/docker/containers/%s/config.v2.json", false, read_docker},
    {"/run/{,k3s/}containerd/io.containerd.runtime.v2.task/*/%s/config.json", false, read_containerd},
    {"/{var/lib,run}" STORAGE, false, read_storage},
    {"/.local/share" STORAGE, true, read_storage},
};

/* Kubernetes has its runtime call a container k8s_NAME_POD_NAMESPACE_UID_ATTEMPT. */
static char *shorten(const char *name) {
    const char *own = g_str_has_prefix(name, "k8s_") ? name + strlen("k8s_") : NULL;

    return own ? g_strndup(own, MIN(strcspn(own, "_"), MAX_NAME_BYTES)) : g_strndup(name, MAX_NAME_BYTES);
}

char *container_names_find(const char *id, const char *user) {
    struct passwd entry, *account = NULL;
    char buffer[4096];

    if (user)
        getpwuid_r(strtoul(user, NULL, 10), &entry, buffer, sizeof buffer, &account);
    for (size_t i = 0; i < G_N_ELEMENTS(SOURCES) && strlen(id) == ID_DIGITS; i++) {
        if (SOURCES[i].is_in_home && !account)
            continue;
        g_autofree char *tail = g_strdup_printf(SOURCES[i].pattern, id);
        g_autofree char *pattern = g_strconcat(HOST_ROOT, SOURCES[i].is_in_home ? account->pw_dir : "", tail, NULL);
        uid_t owner = SOURCES[i].is_in_home ? account->pw_uid : 0;
        g_auto(glob_t) paths = {0};

        glob(pattern, GLOB_BRACE, NULL, &paths);
        for (size_t j = 0; j < paths.gl_pathc; j++) {
            g_autoptr(json_t) file = load(paths.gl_pathv[j], owner);
            const char *name = SOURCES[i].read(file, id);

            if (name && *name)
                return shorten(name);
        }
    }
    return NULL;
}

static bool is_below(const char *path, const char *directory, bool is_legacy) {
    size_t root_length = strlen(cgroup_root(is_legacy));

    return path && directory && strlen(directory) > root_length + 1 && cgroup_is_within(path, directory + root_length);
}

char *container_names_find_runc(const char *unified_path, const char *legacy_path) {
    g_auto(glob_t) paths = {0};

    glob(HOST_ROOT "/run/runc/*/state.json", 0, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        g_autofree char *directory = g_path_get_dirname(paths.gl_pathv[i]);
        /* Those of other runtimes are many, and their cgroups name them. */
        g_autoptr(json_t) state = strlen(basename(directory)) == ID_DIGITS ? NULL : load(paths.gl_pathv[i], 0);
        const json_t *cgroups = json_object_get(state, "cgroup_paths");

        if (is_below(unified_path, text_of(cgroups, ""), false) ||
            is_below(legacy_path, text_of(cgroups, "pids"), true))
            return g_strdup(basename(directory));
    }
    return NULL;
}
