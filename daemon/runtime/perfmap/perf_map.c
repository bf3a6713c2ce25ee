#include "perf_map.h"

#include "clock.h"
#include "descriptor.h"
#include "jit_names.h"
#include "proc_status.h"

#define MAX_RETRY_NS NS_PER_SECOND
#define FILE_CLOCK_SLACK_NS (20 * NS_PER_MS) /* the times of files lag by a tick */

enum {
    CHUNK_BYTES = 64 * 1024,
    MAX_BYTES_AT_ONCE = 64 << 20,
    TAIL_BYTES = 64,
};

typedef struct {
    Runtime runtime;
    JitNames *names;
    int fd;
    uint64_t next_check_ns;
    uint64_t retry_ns;
    uint64_t position;
    bool in_long_line;
    struct timespec modified;
    char tail[TAIL_BYTES]; /* what came just before `position`, to tell a rewritten file from a longer one */
} PerfMap;

static Runtime *probe(Process *process) {
    PerfMap *map = g_new(PerfMap, 1);

    *map = (PerfMap){.runtime.type = &PERF_MAP_RUNTIME, .fd = -1};
    return &map->runtime;
}

static bool parse_number(char **text, uint64_t *ret) {
    char *start = *text;

    *ret = strtoull(start, text, 16);
    return g_ascii_isxdigit(*start) && *(*text)++ == ' ';
}

/* Adds the whole lines among bytes that are at `offset` in the file, and returns how many bytes it used. */
static size_t parse_lines(JitNames *names, char *bytes, size_t size, uint64_t offset, uint64_t *n_damaged) {
    char *line = bytes;

    for (char *end; (end = memchr(line, '\n', bytes + size - line)); line = end + 1) {
        char *name = line;
        char *name_end = end > line && end[-1] == '\r' ? end - 1 : end;
        uint64_t start, code_bytes;

        if (parse_number(&name, &start) && parse_number(&name, &code_bytes) && name < name_end)
            jit_names_add(names, start, code_bytes, name, name_end - name, offset + (name - bytes));
        else
            *n_damaged += name_end > line;
    }
    return line - bytes;
}

static void read_tail(const PerfMap *map, char *tail) {
    size_t size = MIN(map->position, TAIL_BYTES);

    memset(tail, 0, TAIL_BYTES);
    descriptor_read(map->fd, map->position - size, tail, size);
}

static void restart(PerfMap *map) {
    jit_names_clear(map->names);
    map->position = 0;
    map->in_long_line = false;
    map->modified = (struct timespec){0};
}

static void read_new_lines(PerfMap *map, Counters *counters) {
    g_autofree char *chunk = g_malloc(CHUNK_BYTES);
    uint64_t limit = map->position + MAX_BYTES_AT_ONCE;
    uint64_t n_damaged = 0;

    for (ssize_t n_read = CHUNK_BYTES; n_read == CHUNK_BYTES;) {
        n_read = pread(map->fd, chunk, CHUNK_BYTES, (off_t)map->position);
        size_t size = MAX(n_read, 0);
        char *newline = map->in_long_line ? memchr(chunk, '\n', size) : NULL;
        size_t n_used = newline ? (size_t)(newline - chunk) + 1 : 0;

        map->in_long_line &= !newline;
        n_used += parse_lines(map->names, chunk + n_used, size - n_used, map->position + n_used, &n_damaged);
        if (!n_used && size == CHUNK_BYTES) {
            n_damaged += !map->in_long_line;
            map->in_long_line = true;
            n_used = size;
        }
        map->position += n_used;
        if (map->position >= limit) {
            map->modified = (struct timespec){0};
            break;
        }
    }
    read_tail(map, map->tail);
    jit_names_keep_promises(map->names, map->fd);
    counters_add(counters, COUNTER_JIT_ENTRIES_DAMAGED, n_damaged);
    if (n_damaged)
        map->runtime.note = "its perf map has damaged lines, which are skipped (each must be START SIZE NAME)";
}

static void open_map(PerfMap *map, Process *process) {
    const Identity *identity = &process->identity;
    g_autofree char *status = identity_load(identity, "status");
    struct stat file;

    if (!status)
        return;
    g_autofree char *path = g_strdup_printf("/tmp/perf-%ld.map", proc_status_number(status, "NStgid"));
    scoped_fd root_fd = identity_open(identity, "root", O_PATH);
    scoped_fd fd = descriptor_open_in_root(root_fd, path);
    if (fd < 0 || fstat(fd, &file) < 0)
        return;
    if (file.st_uid && file.st_uid != proc_status_number(status, "Uid")) {
        map->runtime.note = "its perf map belongs to another user, and is ignored (remove the file)";
        return;
    }
    if (!map->names)
        map->names = jit_names_new(process->counters);
    descriptor_close(&map->fd);
    map->fd = g_steal_fd(&fd);
    map->runtime.note = NULL;
    restart(map);

    /* What was written before the process began is a dead one's. */
    uint64_t started_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) + identity->start_time_ns;
    if (clock_to_ns(file.st_mtim) + FILE_CLOCK_SLACK_NS < started_ns)
        map->position = file.st_size;
    read_tail(map, map->tail);
}

static void catch_up(PerfMap *map, Process *process) {
    struct stat file;
    char tail[TAIL_BYTES];

    map->next_check_ns = clock_now_ns();
    if (map->fd < 0 || fstat(map->fd, &file) < 0 || !file.st_nlink)
        open_map(map, process);
    if (map->fd < 0 || fstat(map->fd, &file) < 0) {
        map->retry_ns = MIN(2 * map->retry_ns + NS_PER_MS, MAX_RETRY_NS);
        map->next_check_ns += map->retry_ns;
        return;
    }
    if (clock_to_ns(file.st_mtim) == clock_to_ns(map->modified) && (uint64_t)file.st_size == map->position)
        return;
    read_tail(map, tail);
    if ((uint64_t)file.st_size < map->position || memcmp(tail, map->tail, sizeof tail) != 0)
        restart(map);
    map->modified = file.st_mtim;
    read_new_lines(map, process->counters);
}

static Frame *name_code(Runtime *runtime, Walk *walk, uint64_t address) {
    PerfMap *map = (PerfMap *)runtime;
    Frame *frame;

    if (!walk->process->has_jit)
        return NULL;
    if (walk->record->time_ns > map->next_check_ns)
        catch_up(map, walk->process);
    int r = map->fd < 0 ? -ENOENT : jit_names_find(map->names, map->fd, address, &frame);
    if (r == -ESTALE) {
        restart(map);
        read_tail(map, map->tail);
    }
    if (r < 0)
        return NULL;
    runtime->label = "perf map";
    runtime->max_delay_ns = JIT_DELAY_NS;
    return stack_hold(walk->stack, frame_ref(frame));
}

static Frame *promise_name(Runtime *runtime, uint64_t address) {
    PerfMap *map = (PerfMap *)runtime;

    return map->fd < 0 ? NULL : jit_names_promise(map->names, address);
}

static void free_map(Runtime *runtime) {
    PerfMap *map = (PerfMap *)runtime;

    if (jit_names_has_promises(map->names))
        read_new_lines(map, &(Counters){0});
    jit_names_free(map->names);
    descriptor_close(&map->fd);
    g_free(map);
}

const RuntimeType PERF_MAP_RUNTIME = {
    .probe = probe, .free = free_map, .name_code = name_code, .promise_name = promise_name};
