#include "cgroup_names.h"

#include <glib.h>

#include "cgroup.h"
#include "lock.h"
#include "table.h"

enum {
    MAX_NAMES = 3 << 10 /* most are then of cgroups that have gone */
};

struct CgroupNames {
    GMutex lock;
    Table paths;
};

CgroupNames *cgroup_names_new(void) {
    CgroupNames *names = g_new0(CgroupNames, 1);

    names->paths = TABLE_OF(char *);
    return names;
}

static void clear_path(void *slot) {
    g_clear_pointer((char **)slot, g_ref_string_release);
}

void cgroup_names_free(CgroupNames *names) {
    if (names)
        table_clear(&names->paths, clear_path);
    g_free(names);
}

char *cgroup_names_find(CgroupNames *names, uint64_t id) {
    LOCK_SCOPE(&names->lock);
    char **slot = table_find(&names->paths, id);

    if (!slot) {
        g_autofree char *path = cgroup_path_of_id(id);

        if (names->paths.n_entries >= MAX_NAMES)
            table_clear(&names->paths, clear_path);
        slot = table_add(&names->paths, id);
        *slot = path ? g_ref_string_new(path) : NULL;
    }
    return *slot ? g_ref_string_acquire(*slot) : NULL;
}
