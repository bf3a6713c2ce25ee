#include "throttling.h"

#include <fcntl.h>

#include "cgroup.h"
#include "clock.h"
#include "descriptor.h"

#define LEGACY_ROOT "/sys/fs/cgroup/cpu"

/* An array of the directories of a process's cgroup and those above it, in whichever hierarchy has the controller. */
static json_t *list_directories(const char *pid) {
    g_autofree char *path = g_build_filename("/proc", pid, "cgroup", NULL);
    g_autofree char *text = descriptor_load_text(AT_FDCWD, path);
    g_auto(GStrv) legacy = g_regex_split_simple("^\\d+:(?:[\\w,]*,)?cpu(?:,[\\w,]*)?:(.*)$", text ? text : "",
                                                G_REGEX_MULTILINE | G_REGEX_RAW, 0);
    g_auto(GStrv) unified = g_regex_split_simple("^0::(.*)$", text ? text : "", G_REGEX_MULTILINE | G_REGEX_RAW, 0);
    bool is_legacy = g_strv_length(legacy) > 1;
    char *cgroup = is_legacy ? legacy[1] : g_strv_length(unified) > 1 ? unified[1] : NULL;
    json_t *directories = json_array();

    for (char *end; cgroup && (end = strrchr(cgroup, '/')); *end = '\0')
        json_array_append_new(directories, json_sprintf("%s%s", is_legacy ? LEGACY_ROOT : cgroup_root(false), cgroup));
    return directories;
}

static json_int_t number_after(const char *text, const char *key) {
    const char *found = text ? strstr(text, key) : NULL;

    return found ? strtoll(found + strlen(key), NULL, 10) : 0;
}

/* Each count becomes the present one less what it was. */
static void read_counts(json_t *by_directory) {
    const char *directory;
    json_t *counts;

    json_object_foreach (by_directory, directory, counts) {
        g_autofree char *path = g_build_filename(directory, "cpu.stat", NULL);
        g_autofree char *text = descriptor_load_text(AT_FDCWD, path);
        json_object_update_new(
            counts, json_pack("{ss sI sI}", "cgroup", directory, "periods",
                              number_after(text, "nr_periods") - sheet_number(counts, "periods"), "throttled",
                              number_after(text, "nr_throttled") - sheet_number(counts, "throttled")));
    }
}

json_t *throttling_measure(json_t *pids, uint64_t until_ns) {
    g_autoptr(json_t) by_pid = json_object(), by_directory = json_object();
    struct timespec until = clock_from_ns(until_ns);
    json_t *worst = json_object(), *value;
    const char *pid;

    json_object_foreach (pids, pid, value) {
        g_autoptr(json_t) directories = list_directories(pid);
        json_t *all = json_array();
        for (size_t i = 0; i < json_array_size(directories); i++)
            json_array_append(all, sheet_member(by_directory, json_string_value(json_array_get(directories, i))));
        json_object_set_new(by_pid, pid, all);
    }
    read_counts(by_directory);
    clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, NULL);
    read_counts(by_directory);
    json_object_foreach (by_pid, pid, value)
        for (size_t i = 0; i < json_array_size(value); i++)
            if (sheet_number(json_array_get(value, i), "throttled") >
                sheet_number(json_object_get(worst, pid), "throttled"))
                json_object_set(worst, pid, json_array_get(value, i));
    return worst;
}
