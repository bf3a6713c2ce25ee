#include "companion.h"

#include <glib.h>
#include <unistd.h>

char *companion_find(const char *name, const char *directory) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *own_directory = g_path_get_dirname(self ? self : "/");
    g_autofree char *beside = g_build_filename(own_directory, name, NULL);

    return access(beside, X_OK) == 0 ? g_steal_pointer(&beside)
                                     : g_build_filename(own_directory, directory, name, NULL);
}
