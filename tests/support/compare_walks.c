/*
 * compare_walks CGROUP N: stops the running threads of a cgroup N times, at random, and walks each stack with the
 * daemon's unwinder and with elfutils'. Prints, as JSON, how many it compared and those that differ.
 */
#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "clock.h"
#include "descriptor.h"
#include "proc_status.h"
#include "unwinder.h"

enum {
    STACK_BYTES = 1 << 20
};

typedef struct {
    Catalog *catalog;
    Counters counters;
    Unwinder *unwinder;
    GPtrArray *differences;
    unsigned n_compared, n_frames;
} Comparison;

static char **read_stat(pid_t id) {
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", id);
    g_autofree char *text = descriptor_load_text(AT_FDCWD, path);

    /* So that the fields have the numbers of proc(5). */
    g_autofree char *numbered = text ? g_strconcat("0 1 2", strrchr(text, ')') + 1, NULL) : NULL;
    return numbered ? g_strsplit(numbered, " ", -1) : NULL;
}

static struct record *take_record(Process *process, pid_t tid) {
    struct record *record = g_malloc0(sizeof *record + STACK_BYTES);
    struct user_regs_struct r;

    process_identify(process);
    ptrace(PTRACE_GETREGS, tid, NULL, &r);
    *record = (struct record){
        .pid = process->identity.pid,
        .tid = tid,
        .time_ns = clock_now_ns(),
        .start_time_ns = process->identity.start_time_ns,
        .start_stack = process->identity.start_stack,
        .registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
                      r.r14, r.r15, r.rip},
    };
    process_meet(process, record, 0);
    uint64_t start = r.rsp - RED_ZONE_BYTES;
    record->regions[REGION_MAIN] = (struct stack_region){start, process_read(process, start, record + 1, STACK_BYTES)};
    return record;
}

static int add_address(Dwfl_Frame *frame, void *addresses) {
    Dwarf_Addr pc;
    bool is_interrupted;

    if (!dwfl_frame_pc(frame, &pc, &is_interrupted) || ((GArray *)addresses)->len > MAX_STACK_FRAMES)
        return DWARF_CB_ABORT;
    pc -= !is_interrupted;
    g_array_append_val(addresses, pc);
    return DWARF_CB_OK;
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base, const char *file,
                              const char *link, GElf_Word checksum, char **ret_name) {
    return -1;
}

/* True if elfutils is sure that it reached the root. */
static bool walk_with_elfutils(pid_t pid, pid_t tid, GArray *addresses) {
    static const Dwfl_Callbacks CALLBACKS = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = find_no_debug_file};
    Dwfl *session = dwfl_begin(&CALLBACKS);

    dwfl_linux_proc_report(session, pid);
    dwfl_report_end(session, NULL, NULL);
    dwfl_linux_proc_attach(session, pid, true);
    bool is_whole = dwfl_getthread_frames(session, tid, add_address, addresses) == 0;
    dwfl_end(session);
    return is_whole;
}

/* The number of frames before the first whose name starts so. */
static uint32_t count_until(const Stack *stack, const char *prefix) {
    uint32_t i = 0;

    while (i < stack->n_frames && !g_str_has_prefix(stack->frames[i]->lines[0].function->name, prefix))
        i++;
    return i;
}

static bool has_function(const Stack *stack, const char *prefix) {
    return count_until(stack, prefix) < stack->n_frames;
}

static void compare(Comparison *comparison, pid_t tid) {
    pid_t pid = (pid_t)proc_status_read(tid, "Tgid");
    Process *process = process_new(pid, comparison->catalog, &comparison->counters);
    g_autofree struct record *record = take_record(process, tid);
    g_autoptr(GArray) theirs = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(Stack) ours = stack_new();

    unwinder_walk(comparison->unwinder, record, (const uint8_t *)(record + 1), process, &(Runtimes){0}, ours);
    bool is_whole = walk_with_elfutils(pid, tid, theirs);
    /* elfutils does not know where a goroutine's stack ends, nor how to leave Go's system stack or signal frames. */
    bool is_goroutine = has_function(ours, "runtime.goexit") && !has_function(ours, "runtime.asyncPreempt") &&
                        !has_function(ours, "runtime.sigreturn");
    /* V8's own code has no unwind table, so elfutils is right only up to the builtin that has called native code. */
    uint32_t n_native = MIN(count_until(ours, "Builtins_"), count_until(ours, "[unknown JIT"));
    bool is_in_v8 = n_native < ours->n_frames;
    uint32_t n_frames = is_in_v8 ? n_native + (n_native == count_until(ours, "Builtins_")) : ours->n_frames;
    if (is_in_v8 ? n_native > 0 : has_function(ours, "runtime.") ? is_goroutine : is_whole) {
        uint32_t n_same = 0;

        for (; n_same < MIN(n_frames, theirs->len); n_same++) {
            uint64_t address = g_array_index(theirs, uint64_t, n_same);
            const Mapping *mapping = ranges_find(process->mappings, address);

            if (!mapping || !mapping->file || address - mapping->bias != ours->frames[n_same]->offset ||
                binary_module(mapping->file->binary, mapping->file->fd) != ours->frames[n_same]->module)
                break;
        }
        comparison->n_compared++;
        comparison->n_frames += n_same;
        if (n_same != n_frames || (!is_goroutine && !is_in_v8 && n_same != theirs->len))
            g_ptr_array_add(comparison->differences,
                            g_strdup_printf("\"%u frames against %u, after %s\"", ours->n_frames, theirs->len,
                                            ours->frames[MAX(n_same, 1) - 1]->lines[0].function->name));
    }
    process_free(process);
}

static bool stop_and_compare(Comparison *comparison, pid_t tid) {
    g_auto(GStrv) stat = read_stat(tid);
    int status;

    if (!stat || *stat[3] != 'R' || tid == getpid() || ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0)
        return false;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    bool is_stopped = waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status);
    if (is_stopped)
        compare(comparison, tid);
    ptrace(PTRACE_DETACH, tid, NULL, is_stopped && !(status >> 16) ? WSTOPSIG(status) : 0);
    return is_stopped;
}

int main(int argc, char **argv) {
    g_autofree char *path = g_build_filename(argv[1], "cgroup.threads", NULL);
    g_autoptr(GPtrArray) differences = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    Comparison comparison = {.unwinder = unwinder_new(), .differences = differences};

    comparison.catalog = catalog_new(&comparison.counters);
    for (long n_left = strtol(argv[2], NULL, 10); n_left > 0;) {
        g_usleep(g_random_int_range(1000, 10000));
        g_autofree char *threads = descriptor_load_text(AT_FDCWD, path);

        for (char *next = threads; *next > '\n'; next++)
            n_left -= stop_and_compare(&comparison, (pid_t)strtol(next, &next, 10));
    }
    g_autofree char *list = g_strjoinv(", ", (char **)differences->pdata);
    printf("{\"compared\": %u, \"frames\": %u, \"differences\": [%s]}\n", comparison.n_compared, comparison.n_frames,
           list);
    catalog_free(comparison.catalog);
    unwinder_free(comparison.unwinder);
    return 0;
}
