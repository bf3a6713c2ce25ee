#include "proc_status.h"

#include "descriptor.h"

long proc_status_number(const char *status, const char *key) {
    g_autofree char *heading = g_strdup_printf("\n%s:", key);
    const char *line = status ? strstr(status, heading) : NULL;
    long number = -1;

    for (char *next = line ? (char *)line + strlen(heading) : ""; *next == '\t';)
        number = strtol(next + 1, &next, 10);
    return number;
}

long proc_status_read(pid_t id, const char *key) {
    g_autofree char *path = g_strdup_printf("/proc/%d/status", id);
    g_autofree char *status = descriptor_load_text(AT_FDCWD, path);

    return proc_status_number(status, key);
}
