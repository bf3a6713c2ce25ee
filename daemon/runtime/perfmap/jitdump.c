#include "jitdump.h"

#include "clock.h"
#include "descriptor.h"
#include "jit_names.h"

enum {
    MAGIC = 0x4a695444,
    HEADER_BYTES = 40,
    RECORD_HEADER_BYTES = 16,
    CODE_LOAD = 0,
    CODE_MOVE = 1,
    MAX_READ_OF_RECORD = 64 + MAX_NAME_BYTES, /* the code, which follows the name, is not needed */
    CHUNK_BYTES = 64 * 1024,
    MAX_CHUNKS_AT_ONCE = 4096,
};

typedef struct {
    Runtime runtime;
    File *file;
    JitNames *names;
    uint64_t position; /* 0 before the header */
    uint64_t checked_ns;
    bool is_damaged;
} Jitdump;

static Runtime *probe(Process *process) {
    const Mapping *mapping = mappings_find_file(process->mappings, "jit-*.dump*");

    if (!mapping)
        return NULL;
    Jitdump *dump = g_new(Jitdump, 1);
    *dump = (Jitdump){
        .runtime.type = &JITDUMP_RUNTIME, .file = file_ref(mapping->file), .names = jit_names_new(process->counters)};
    return &dump->runtime;
}

static void parse_record(Jitdump *dump, uint32_t type, Cursor record) {
    cursor_seek(&record, RECORD_HEADER_BYTES + 16); /* past the process, the thread and an address that repeats */
    uint64_t start = cursor_u64(&record);

    if (type == CODE_LOAD) {
        uint64_t size_bytes = cursor_u64(&record);

        cursor_u64(&record); /* its serial number */
        const char *name = (const char *)record.data + record.position;
        size_t length = strnlen(name, cursor_left(&record));
        if (length)
            jit_names_add(dump->names, start, size_bytes, name, length, dump->position + record.position);
    } else if (type == CODE_MOVE) {
        uint64_t to = cursor_u64(&record);

        jit_names_move(dump->names, start, to, cursor_u64(&record));
    }
}

/* False if the chunk, which starts at the dump's position, does not hold enough of the next entry. */
static bool parse_entry(Jitdump *dump, Cursor chunk) {
    const uint8_t *start = chunk.data;
    uint32_t type = cursor_u32(&chunk);

    if (!dump->position)
        cursor_u32(&chunk); /* the version */
    uint32_t size_bytes = cursor_u32(&chunk);
    size_t needed_bytes = MIN(size_bytes, MAX_READ_OF_RECORD);
    if (chunk.failed)
        return false;
    dump->is_damaged = dump->position ? size_bytes < RECORD_HEADER_BYTES : type != MAGIC || size_bytes < HEADER_BYTES;
    if (dump->is_damaged || chunk.size < needed_bytes)
        return false;
    if (dump->position)
        parse_record(dump, type, cursor_make(start, needed_bytes));
    dump->position += size_bytes;
    return true;
}

static void catch_up(Jitdump *dump, Counters *counters) {
    g_autofree uint8_t *chunk = g_malloc(CHUNK_BYTES);
    ssize_t n_read = CHUNK_BYTES;

    dump->checked_ns = clock_now_ns();
    for (int i = 0; i < MAX_CHUNKS_AT_ONCE && n_read == CHUNK_BYTES && !dump->is_damaged; i++) {
        uint64_t start = dump->position;

        n_read = pread(dump->file->fd, chunk, CHUNK_BYTES, (off_t)start);
        for (uint64_t used = 0; n_read > 0 && used < (size_t)n_read; used = dump->position - start)
            if (!parse_entry(dump, cursor_make(chunk + used, n_read - used)))
                break;
    }
    jit_names_keep_promises(dump->names, dump->file->fd);
    if (dump->is_damaged) {
        counters_add(counters, COUNTER_JIT_ENTRIES_DAMAGED, 1);
        dump->runtime.note = "its jitdump file is damaged, and the rest of it is ignored (restart the process)";
    }
}

static Frame *name_code(Runtime *runtime, Walk *walk, uint64_t address) {
    Jitdump *dump = (Jitdump *)runtime;
    Frame *frame;

    if (walk->record->time_ns > dump->checked_ns && !dump->is_damaged)
        catch_up(dump, walk->process->counters);
    if (jit_names_find(dump->names, dump->file->fd, address, &frame) < 0)
        return NULL;
    runtime->label = "jitdump";
    runtime->max_delay_ns = JIT_DELAY_NS;
    return stack_hold(walk->stack, frame_ref(frame));
}

static Frame *promise_name(Runtime *runtime, uint64_t address) {
    return jit_names_promise(((Jitdump *)runtime)->names, address);
}

static void free_dump(Runtime *runtime) {
    Jitdump *dump = (Jitdump *)runtime;

    if (jit_names_has_promises(dump->names) && !dump->is_damaged)
        catch_up(dump, &(Counters){0});
    file_unref(dump->file);
    jit_names_free(dump->names);
    g_free(dump);
}

const RuntimeType JITDUMP_RUNTIME = {
    .probe = probe, .free = free_dump, .name_code = name_code, .promise_name = promise_name};
