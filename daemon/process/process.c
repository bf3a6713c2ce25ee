#include "process.h"

#include <sys/sysmacros.h>

#include "clock.h"
#include "descriptor.h"
#include "headroom.h"
#include "mapped_file.h"

#define FIRST_RETRY_NS (250 * NS_PER_MS)

enum {
    REST_AFTER_READ = 200, /* times what the read took, so that re-reading costs half a percent at most */
    MAX_DOUBLINGS = 8,     /* of the time between retries */
    FEW_MAPPINGS = 64,
    PART_OF_HEADROOM = 8,
    MAX_INHERITED_MAPPINGS = 2 * MANY_MAPPINGS, /* a child of a larger process is read if it is ever sampled */
};

Process *process_new(pid_t pid, Catalog *catalog, Counters *counters) {
    Process *process = g_new(Process, 1);

    *process = (Process){
        .identity = {.pid = pid, .tid = pid},
        .mappings = mappings_new(),
        .inodes = TABLE_OF(bool),
        .memory_fd = -1,
        .catalog = catalog,
        .counters = counters,
    };
    return process;
}

void process_free(Process *process) {
    if (!process)
        return;
    g_array_unref(process->mappings);
    table_clear(&process->inodes, NULL);
    file_unref(process->program);
    descriptor_close(&process->memory_fd);
    g_free(process);
}

void process_begin(Process *process, const Process *parent, uint64_t time_ns) {
    if (parent && parent->mappings->len > MAX_INHERITED_MAPPINGS)
        return;
    process->followed_ns = parent ? parent->followed_ns : time_ns;
    if (!parent)
        return;
    g_array_unref(process->mappings);
    process->mappings = mappings_copy(parent->mappings);
    process->program = file_ref(parent->program);
    process->has_jit = parent->has_jit;
    process->generation = parent->generation;
    process->retry_ns = parent->retry_ns;
}

/* Whatever stood in the way may pass, as a shortage of descriptors does. */
static void plan_retry(Process *process) {
    if (process->retry_ns)
        return;
    process->retry_ns = clock_now_ns() + (FIRST_RETRY_NS << process->n_retries);
    process->n_retries += process->n_retries < MAX_DOUBLINGS;
}

/* Each file takes a descriptor, so no process may have more than a part of those that are left. */
static File *open_file(Process *process, const Event *map) {
    bool is_counted = process->mappings->len >= FEW_MAPPINGS && !table_find(&process->inodes, map->inode);

    if (is_counted && process->inodes.n_entries >= headroom_estimate() / PART_OF_HEADROOM)
        return NULL;
    if (is_counted)
        table_add(&process->inodes, map->inode);
    return mapped_file_open(process->catalog, &process->identity, map);
}

/* Nothing tells of a mapping that is removed, so until now those counted too. */
static void count_files(Process *process) {
    table_clear(&process->inodes, NULL);
    for (guint i = 0; process->mappings->len >= FEW_MAPPINGS && i < process->mappings->len; i++)
        if (g_array_index(process->mappings, Mapping, i).file)
            table_add(&process->inodes, g_array_index(process->mappings, Mapping, i).inode);
}

static Mapping make_mapping(Process *process, GArray *known, const Event *map) {
    Mapping mapping = {.range = {map->start, map->end}, .bias = map->start - map->offset, .inode = map->inode};
    const Mapping *same = known ? ranges_find(known, map->start) : NULL;

    if (g_str_equal(map->path, "[vdso]") && map->start > UINT32_MAX) {
        mapping.bias = map->start;
        mapping.file = catalog_vdso(process->catalog);
    } else if (!map->inode || g_str_has_prefix(map->path, "/dev/zero")) {
        process->has_jit |= !g_str_equal(map->path, "[vsyscall]");
    } else if (same && same->inode == map->inode && same->file) {
        mapping.file = file_ref(same->file);
    } else if (!(mapping.file = open_file(process, map))) {
        /* Nothing limits how many of these there are, as descriptors do for the others. */
        mapping.unopened = module_new(strlen(map->path) > NAME_MAX ? basename(map->path) : map->path, NULL, true);
        plan_retry(process);
    }
    return mapping;
}

static void add(Process *process, Mapping mapping) {
    if (!mappings_add(process->mappings, mapping))
        counters_add(process->counters, COUNTER_MAPPINGS_DROPPED, 1);
    process->generation += mapping.inode != 0;
}

void process_map(Process *process, const Event *map) {
    if (!process->followed_ns || map->start >= map->end)
        return;
    Mapping mapping = make_mapping(process, NULL, map);
    /* The kernel maps the program before anything else. */
    if (!process->program && !process->generation)
        process->program = file_ref(mapping.file);
    add(process, mapping);
}

/* A line of /proc/PID/maps, if it is of executable memory. */
static Event *parse_line(char *line, uint64_t time_ns) {
    Event map = {.type = EVENT_MAP, .time_ns = time_ns};

    map.start = strtoull(line, &line, 16);
    map.end = strtoull(line + 1, &line, 16);
    if (strlen(line) < sizeof " r-xp" || line[3] != 'x')
        return NULL;
    map.offset = strtoull(line + strlen(" r-xp"), &line, 16);
    unsigned major = strtoul(line, &line, 16);
    map.device = makedev(major, strtoul(line + 1, &line, 16));
    map.inode = strtoull(line, &line, 10);
    return event_new(map, line + strspn(line, " "));
}

static bool read_mappings(Process *process) {
    uint64_t start_ns = clock_now_ns();
    g_autofree char *text = identity_load(&process->identity, "maps");
    g_autoptr(GPtrArray) maps = g_ptr_array_new_with_free_func(g_free);

    if (!text || !*text)
        return false;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        Event *map = parse_line(line, start_ns);

        if (map)
            g_ptr_array_add(maps, map);
    }
    g_autoptr(GArray) known = g_steal_pointer(&process->mappings);
    process->mappings = mappings_new();
    process->retry_ns = 0;
    process->memory_fd = MAX(process->memory_fd, -1);
    for (guint i = maps->len; i-- > 0;)
        add(process, make_mapping(process, known, maps->pdata[i]));
    count_files(process);

    scoped_fd program_fd = process->program ? -1 : identity_open(&process->identity, "exe", O_PATH);
    if (program_fd >= 0) {
        g_autofree char *path = descriptor_path(program_fd);

        process->program = catalog_open(process->catalog, program_fd, path ? path : "");
    }
    process->followed_ns = start_ns;
    return true;
}

bool process_refresh(Process *process) {
    uint64_t start_ns = clock_now_ns();

    if (start_ns < process->next_read_ns)
        return false;
    uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_read = read_mappings(process);
    process->next_read_ns = start_ns + REST_AFTER_READ * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
    return is_read;
}

bool process_matches(const Process *process, const struct record *record) {
    const Identity *identity = &process->identity;

    return !process->is_sampled ||
           (identity->start_time_ns == record->start_time_ns && identity->exec_id == record->exec_id);
}

void process_meet(Process *process, const struct record *record, uint64_t lost_ns) {
    process->identity =
        (Identity){(pid_t)record->pid, (pid_t)record->tid, record->start_time_ns, record->exec_id, record->start_stack};
    process->is_sampled = true;
    if (process->followed_ns <= lost_ns || (process->retry_ns && record->time_ns > process->retry_ns))
        process_refresh(process);
}

bool process_identify(Process *process) {
    return process->identity.start_stack || identity_read(&process->identity);
}

Module *process_program(const Process *process) {
    return process->program ? binary_module(process->program->binary, process->program->fd) : NULL;
}

size_t process_read(Process *process, uint64_t address, void *buffer, size_t size) {
    if (process->memory_fd == -1 && (process->memory_fd = identity_open(&process->identity, "mem", O_RDONLY)) < 0)
        plan_retry(process);
    ssize_t n_read = process->memory_fd < 0 ? 0 : pread(process->memory_fd, buffer, size, (off_t)address);
    return MAX(n_read, 0);
}

bool process_write(Process *process, uint64_t address, const void *bytes, size_t size) {
    scoped_fd fd = identity_open(&process->identity, "mem", O_WRONLY);

    return fd >= 0 && pwrite(fd, bytes, size, (off_t)address) == (ssize_t)size;
}

static int open_root(void *context) {
    return identity_open(&((Process *)context)->identity, "root", O_PATH);
}

Access process_access(Process *process, const File *file) {
    return (Access){file->fd, open_root, process};
}
