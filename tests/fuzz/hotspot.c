/*
 * A JVM's memory and stacks. The command in PROFD_FUZZ_JVM is started, sampled and stopped. An input then chooses a
 * job, and changes to what is read from the JVM meanwhile. A change names a read by its number, so that it lands on
 * bytes that matter, and from then on stays at that address. No two runs of a JVM are the same, so an input need not
 * fail again in another run.
 */
#include "hotspot.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "fuzz.h"
#include "jvm_code.h"
#include "jvm_meter.h"
#include "jvm_report.h"
#include "unwinder.h"

enum {
    STACK_BYTES = 8192,
    N_BUSY_SAMPLES = 200,
    SAMPLES_A_WALK = 3,
    MAX_CHANGES = 64,
};

typedef enum {
    CHANGE_FLIP,
    CHANGE_SET,
    CHANGE_ADD,
    CHANGE_COPY,  /* another word of the same read */
    CHANGE_POINT, /* into the same read, which makes cycles */
    CHANGE_FAIL,
    N_CHANGE_SORTS,
} ChangeSort;

typedef struct {
    uint16_t read; /* of a sample, whether it is the registers or how near the top of the stack */
    uint16_t place;
    uint8_t sort; /* with the highest bit set, it changes the samples instead of the memory */
    uint8_t width_log;
    uint16_t operand;
} Change;

typedef struct {
    uint64_t address;
    uint64_t value;
    size_t size;
} Patch;

static struct {
    Counters counters;
    Process *process;
    Unwinder *unwinder;
    GPtrArray *records; /* each followed by its stack */
    guint n_threads;    /* the first records are one of each */
    VmTables tables;
    uint32_t newest_id; /* of a compiled method */
} specimen;

static struct {
    Change changes[MAX_CHANGES];
    size_t n_changes;
    Patch patches[MAX_CHANGES];
    size_t n_patches;
    size_t n_reads;
    size_t n_usual_reads;
    bool reads_tables;
} trial;

/* Returns where it has made the change. */
static Patch apply(const Change *change, uint64_t address, uint8_t *bytes, size_t size) {
    size_t width = MIN(1U << change->width_log % 4, size), n_places = size / width;
    size_t offset = change->place % n_places * width;
    uint64_t value = 0;

    memcpy(&value, bytes + (change->sort % N_CHANGE_SORTS == CHANGE_COPY ? change->operand % n_places * width : offset),
           width);
    switch (change->sort % N_CHANGE_SORTS) {
    case CHANGE_FLIP:
        value ^= 1ULL << change->operand % (8 * width);
        break;
    case CHANGE_SET:
        value = (int16_t)change->operand;
        break;
    case CHANGE_ADD:
        value += (int8_t)change->operand;
        break;
    case CHANGE_POINT:
        value = address + change->operand % n_places * width;
        break;
    default:
        break;
    }
    memcpy(bytes + offset, &value, width);
    return (Patch){address + offset, value, width};
}

static bool is_of_sample(const Change *change) {
    return change->sort & 0x80;
}

/* The linker puts these two in place of the daemon's own. */
typeof(process_read) __real_process_read, __wrap_process_read;
typeof(vm_tables_read) __real_vm_tables_read, __wrap_vm_tables_read;

size_t __wrap_process_read(Process *process, uint64_t address, void *buffer, size_t size) {
    size_t n_read = __real_process_read(process, address, buffer, size), number = trial.n_reads++;

    for (const Patch *patch = trial.patches; patch < trial.patches + trial.n_patches; patch++)
        if (patch->address - address < n_read)
            memcpy((uint8_t *)buffer + (patch->address - address), &patch->value,
                   MIN(patch->size, address + n_read - patch->address));
    for (size_t i = 0; i < trial.n_changes && n_read && number < trial.n_usual_reads; i++) {
        const Change *change = &trial.changes[i];

        if (change->read % trial.n_usual_reads != number || is_of_sample(change))
            continue;
        if (change->sort % N_CHANGE_SORTS == CHANGE_FAIL)
            return change->operand % n_read;
        trial.patches[trial.n_patches++] = apply(change, address, buffer, n_read);
    }
    return n_read;
}

/* Reading them takes longer than any job, so only one job does. */
VmTables __wrap_vm_tables_read(VmMemory *memory, const Mapping *library) {
    if (trial.reads_tables)
        return __real_vm_tables_read(memory, library);
    if (!specimen.tables.fields)
        specimen.tables = __real_vm_tables_read(memory, library);
    g_hash_table_ref(specimen.tables.fields);
    g_hash_table_ref(specimen.tables.sizes);
    return specimen.tables;
}

static unsigned count_names(const Stack *stack, const char *prefix) {
    unsigned count = 0;

    for (uint32_t i = 0; i < stack->n_frames; i++)
        for (uint32_t j = 0; j < stack->frames[i]->n_lines; j++)
            count += g_str_has_prefix(stack->frames[i]->lines[j].function->name, prefix);
    return count;
}

/* Each job returns how much it found of what the specimen is known to have. */
static unsigned walk_stacks(uint8_t choice) {
    /* Later than every cache trusts, and earlier than all that they have. */
    static const int64_t SHIFTS_NS[] = {0, 0, 100 * NS_PER_SECOND, -(int64_t)NS_PER_SECOND};
    Runtimes runtimes = {{HOTSPOT_RUNTIME.probe(specimen.process)}};
    g_autoptr(Stack) stack = stack_new();
    unsigned n_found = 0;

    for (size_t i = 0; i < SAMPLES_A_WALK * G_N_ELEMENTS(SHIFTS_NS); i++) {
        const struct record *original = specimen.records->pdata[(choice + i % SAMPLES_A_WALK) % specimen.records->len];
        struct record record = *original;
        struct stack_region region = record.regions[REGION_MAIN];
        g_autofree uint8_t *bytes = g_memdup2(original + 1, region.size_bytes);

        for (const Change *change = trial.changes; change < trial.changes + trial.n_changes; change++)
            if (is_of_sample(change) && change->read % 2)
                apply(change, region.start, (uint8_t *)record.registers, sizeof record.registers);
            else if (is_of_sample(change))
                apply(change, region.start, bytes, region.size_bytes >> change->read / 2 % 4);
        record.time_ns = clock_now_ns() + SHIFTS_NS[i / SAMPLES_A_WALK];
        stack_reset(stack);
        unwinder_walk(specimen.unwinder, &record, bytes, specimen.process, &runtimes, stack);
        n_found += count_names(stack, "Specimen.main");
        java_locks_is_on_stack(stack);
        hotspot_name_class(runtimes.all[0], record.registers[choice % N_REGISTERS]);
    }
    HOTSPOT_RUNTIME.free(runtimes.all[0]);
    return n_found;
}

static unsigned read_locks(uint8_t choice) {
    Runtime *runtime = HOTSPOT_RUNTIME.probe(specimen.process);
    JavaLocks *locks = hotspot_locks(runtime, specimen.process);
    unsigned n_found = 0;

    /* Most reads so far were of flags. */
    trial.n_reads = 0;
    trial.n_patches = 0;
    for (guint i = 0; locks && i < specimen.n_threads; i++) {
        uint32_t tid = ((struct record *)specimen.records->pdata[i])->tid;
        LockWait wait = {0};

        java_locks_read(locks, tid, choice % 2, &wait);
        n_found += wait.holder_name && g_str_has_prefix(wait.holder_name, "the holder of the ");
        lock_wait_clear(&wait);
        g_free(java_locks_thread_name(locks, tid));
    }
    HOTSPOT_RUNTIME.free(runtime);
    return n_found;
}

static void count_event(void *count, const char *name, Sample sample) {
    *(unsigned *)count += strlen(name) > 0;
}

static Jvm *open_jvm(void) {
    const char *lacking;
    Jvm *jvm;

    return jvm_open(specimen.process, &jvm, &lacking) < 0 ? NULL : jvm;
}

static unsigned read_counters(uint8_t choice) {
    g_autoptr(Jvm) jvm = open_jvm();
    unsigned n_events = 0;
    JvmMeter *meter = jvm ? jvm_meter_new(jvm, count_event, &n_events) : NULL;

    for (int i = 0; meter && i < 2; i++)
        jvm_meter_read(meter);
    jvm_meter_free(meter);
    return n_events;
}

static size_t pack(const ProtobufCMessage *message) {
    g_autofree uint8_t *bytes = g_malloc(protobuf_c_message_get_packed_size(message));

    return protobuf_c_message_pack(message, bytes);
}

static unsigned make_report(uint8_t choice) {
    g_autoptr(Jvm) jvm = open_jvm();
    g_auto(Arena) arena = {0};
    Wire__Jvm *report = jvm ? jvm_report(jvm, &arena) : NULL;

    return report && pack(&report->base) ? report->n_collections : 0;
}

static unsigned list_compiled(uint8_t choice) {
    g_autoptr(Jvm) jvm = open_jvm();
    g_auto(Arena) arena = {0};
    Wire__Jvm report = WIRE__JVM__INIT;

    if (jvm)
        jvm_report_compiled(jvm, &report, &arena);
    pack(&report.base);
    for (size_t i = 0; i < report.n_compiled && !trial.n_changes; i++)
        specimen.newest_id = MAX(specimen.newest_id, report.compiled[i]->id);
    return report.n_compiled;
}

static unsigned read_code(uint8_t choice) {
    g_autoptr(Jvm) jvm = open_jvm();
    g_auto(Arena) arena = {0};
    Wire__Code *code = jvm ? jvm_code_read(jvm, specimen.newest_id - choice % 16, &arena) : NULL;

    return code ? pack(&code->base) : 0;
}

static unsigned read_tables(uint8_t choice) {
    trial.reads_tables = true;
    return choice % 2 ? walk_stacks(choice) : make_report(choice) && read_locks(choice);
}

static unsigned (*const JOBS[])(uint8_t choice) = {walk_stacks,   read_locks, read_counters, make_report,
                                                   list_compiled, read_code,  read_tables};

static unsigned run(size_t job, uint8_t choice, Cursor changes, size_t n_usual_reads) {
    trial = (typeof(trial)){.n_changes = MIN(cursor_left(&changes) / sizeof(Change), MAX_CHANGES),
                            .n_usual_reads = n_usual_reads};
    for (size_t i = 0; i < trial.n_changes; i++)
        memcpy(&trial.changes[i], cursor_take(&changes, sizeof(Change)), sizeof(Change));
    return JOBS[job](choice);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static size_t n_usual_reads[G_N_ELEMENTS(JOBS)][UINT8_MAX + 1];
    Cursor input = cursor_make(bytes, size);
    size_t job = cursor_u8(&input) % G_N_ELEMENTS(JOBS);
    uint8_t choice = cursor_u8(&input) % (JOBS[job] == walk_stacks ? UINT8_MAX + 1 : 16);

    if (!n_usual_reads[job][choice]) {
        run(job, choice, (Cursor){0}, 0);
        n_usual_reads[job][choice] = trial.n_reads;
    }
    run(job, choice, input, n_usual_reads[job][choice]);
    return 0;
}

static void end_with_parent(void *unused) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static pid_t start_jvm(void) {
    g_auto(GStrv) command = NULL;
    scoped_fd output_fd = -1;
    pid_t pid;

    if (!getenv("PROFD_FUZZ_JVM") || !g_shell_parse_argv(getenv("PROFD_FUZZ_JVM"), NULL, &command, NULL) ||
        !g_spawn_async_with_pipes(NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD, end_with_parent, NULL, &pid, NULL,
                                  &output_fd, NULL, NULL) ||
        read(output_fd, &(char){0}, 1) != 1)
        g_error("cannot start the JVM of PROFD_FUZZ_JVM (run this with tests/fuzz/run.sh)");
    return pid;
}

static void take_sample(pid_t tid) {
    struct record *record = g_malloc0(sizeof *record + STACK_BYTES);
    struct user_regs_struct r;
    int status = 0;

    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0 && ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 &&
        waitpid(tid, &status, __WALL) == tid && ptrace(PTRACE_GETREGS, tid, NULL, &r) == 0) {
        uint64_t start = r.rsp - RED_ZONE_BYTES;

        *record = (struct record){
            .tid = tid,
            .registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
                          r.r13, r.r14, r.r15, r.rip},
            .regions[REGION_MAIN] = {start, process_read(specimen.process, start, record + 1, STACK_BYTES)},
        };
        g_ptr_array_add(specimen.records, g_steal_pointer(&record));
    }
    ptrace(PTRACE_DETACH, tid, NULL, status >> 16 ? 0 : WSTOPSIG(status));
    g_free(record);
}

static void take_samples(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) tasks = g_dir_open(path, 0, NULL);

    specimen.records = g_ptr_array_new();
    for (const char *task; (task = g_dir_read_name(tasks));)
        take_sample((pid_t)strtol(task, NULL, 10));
    specimen.n_threads = specimen.records->len;
    /* The launcher's second thread runs `main`. */
    for (int i = 0; i < N_BUSY_SAMPLES; i++) {
        g_usleep(200);
        take_sample((pid_t)((struct record *)specimen.records->pdata[1])->tid);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    pid_t pid = start_jvm();

    specimen.unwinder = unwinder_new();
    specimen.process = process_new(pid, catalog_new(&specimen.counters), &specimen.counters);
    g_assert_true(process_identify(specimen.process));
    take_samples(pid);
    kill(pid, SIGSTOP);
    waitpid(pid, NULL, WUNTRACED);
    g_assert_true(process_refresh(specimen.process));
    specimen.process->next_read_ns = UINT64_MAX;
    /* A job that finds nothing in a sound JVM would be fuzzed in vain. */
    for (size_t job = 0; job < G_N_ELEMENTS(JOBS); job++)
        if (!run(job, JOBS[job] == walk_stacks ? specimen.n_threads : 0, (Cursor){0}, 0))
            g_error("job %zu finds nothing in the JVM", job);
    return 0;
}
