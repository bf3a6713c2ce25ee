#include <errno.h>

#include "arena.h"
#include "deadlock.h"
#include "descriptor.h"
#include "requests.h"
#include "selection.h"

#define CPU_WINDOW_NS (200 * NS_PER_MS) /* also the least that a deadlock must last */

enum {
    MAX_TRIES = 4, /* for a whole stack */
    MAX_FRAMES = 1 << 20,
};

typedef struct {
    Scene scene;
    const Viewer *viewer;
    Arena arena;
    Stack *stack;
    GPtrArray *threads;
    GPtrArray *stacks;
    Table stack_numbers; /* plus one */
    size_t n_frames;
} Dump;

static char *keep(Dump *dump, const char *text) {
    return arena_copy_string(&dump->arena, text ? text : "");
}

static Wire__Frame *describe_line(Dump *dump, const Frame *frame, const Line *line) {
    Wire__Frame message = WIRE__FRAME__INIT;

    message.name = keep(dump, line->function->name);
    message.file = keep(dump, line->function->file);
    message.line = line->number;
    message.module = keep(dump, basename(frame->module->path));
    return arena_copy(&dump->arena, &message, sizeof message);
}

/* Stacks that read the same are the same, in whichever tier or copy of the code. */
static uint32_t number_stack(Dump *dump) {
    const Stack *stack = dump->stack;
    uint64_t hash = 0;
    size_t n_lines = 0;

    for (Frame *const *frame = stack->frames; frame < stack->frames + stack->n_frames; frame++)
        for (const Line *line = (*frame)->lines; line < (*frame)->lines + (*frame)->n_lines; line++, n_lines++)
            hash = table_mix(table_mix(hash, g_str_hash(line->function->system_name)), line->number);
    uint32_t *number = table_add(&dump->stack_numbers, hash);
    if (*number)
        return *number - 1;
    Wire__Stack message = WIRE__STACK__INIT;
    message.frames = arena_allocate(&dump->arena, n_lines * sizeof(Wire__Frame *));
    for (Frame *const *frame = stack->frames; frame < stack->frames + stack->n_frames; frame++)
        for (const Line *line = (*frame)->lines; line < (*frame)->lines + (*frame)->n_lines; line++)
            message.frames[message.n_frames++] = describe_line(dump, *frame, line);
    dump->n_frames += n_lines;
    g_ptr_array_add(dump->stacks, arena_copy(&dump->arena, &message, sizeof message));
    return (*number = dump->stacks->len) - 1;
}

static Wire__Thread *describe_thread(Dump *dump, const struct roll_entry *thread, const Sighting *sighting) {
    const Glance *glance = &sighting->snapshot.glance;
    const struct roll_entry *holder = roster_find_inner(dump->scene.roster, sighting->lock.inner_holder);
    g_autofree char *name = scene_thread_name(&dump->scene, thread, &glance->record);
    Wire__Thread message = WIRE__THREAD__INIT;

    message.tid = thread->tid;
    message.name = keep(dump, name);
    message.state = (char *)STATE_NAMES[sighting->state];
    message.cpu_ns = glance->look.cpu_ns;
    message.recent_ns = glance->record.time_ns;
    message.stack = number_stack(dump);
    message.lock_class = keep(dump, sighting->lock.class);
    message.holder_tid = holder ? holder->tid : 0;
    message.holder_name = keep(dump, sighting->lock.holder_name);
    return arena_copy(&dump->arena, &message, sizeof message);
}

/* Returns the index of the thread that it waits for, or -1. */
static int add_thread(Dump *dump, const struct roll_entry *thread) {
    for (int n_left = MAX_TRIES - 1;; n_left--) {
        g_auto(Sighting) sighting;
        if (sighting_take(&sighting, &dump->scene, thread, false) < 0 ||
            !viewer_sees(dump->viewer, sighting.snapshot.glance.record.owner))
            return -1;
        if (sighting.snapshot.may_be_torn && n_left)
            continue;
        sighting_unwind(&sighting, &dump->scene, dump->stack);
        g_ptr_array_add(dump->threads, describe_thread(dump, thread, &sighting));
        return deadlock_holder_of(&dump->scene, &sighting);
    }
}

static void measure_cpu(const Dump *dump, Wire__Thread *thread) {
    scoped_fd fd = lookout_aim(dump->scene.lookout, (pid_t)thread->tid);
    Glance glance;
    bool is_alive =
        lookout_glance(dump->scene.lookout, fd, &glance) >= 0 && glance.record.pid == dump->scene.roster->head.pid;

    thread->recent_cpu_ns = is_alive && glance.look.cpu_ns > thread->cpu_ns ? glance.look.cpu_ns - thread->cpu_ns : 0;
    thread->recent_ns = clock_now_ns() - thread->recent_ns;
}

static Wire__Deadlock *describe_cycle(Dump *dump, const GArray *cycle) {
    Wire__Deadlock message = WIRE__DEADLOCK__INIT;

    message.tids = arena_allocate(&dump->arena, cycle->len * sizeof(uint32_t));
    for (; message.n_tids < cycle->len; message.n_tids++)
        message.tids[message.n_tids] =
            g_array_index(dump->scene.roster->entries, struct roll_entry, g_array_index(cycle, int, message.n_tids))
                .tid;
    return arena_copy(&dump->arena, &message, sizeof message);
}

static int answer(Exchange *exchange, Dump *dump) {
    const Roster *roster = dump->scene.roster;
    g_autofree int *holders = g_new(int, roster->entries->len);
    g_autoptr(GPtrArray) deadlocks = g_ptr_array_new();
    Wire__Threads report = WIRE__THREADS__INIT;

    scene_prepare(&dump->scene);
    for (guint i = 0; i < roster->entries->len; i++) {
        holders[i] = add_thread(dump, &g_array_index(roster->entries, struct roll_entry, i));
        if (dump->n_frames > MAX_FRAMES)
            return exchange_refuse(exchange, "the stacks of process %u have more than %d frames (use --kind wall)",
                                   roster->head.pid, MAX_FRAMES);
    }
    g_usleep(CPU_WINDOW_NS / NS_PER_US);
    for (guint i = 0; i < dump->threads->len; i++)
        measure_cpu(dump, dump->threads->pdata[i]);
    g_autoptr(GPtrArray) cycles = deadlock_find(&dump->scene, holders, dump->stack);
    for (guint i = 0; i < cycles->len; i++)
        g_ptr_array_add(deadlocks, describe_cycle(dump, cycles->pdata[i]));
    report.comm = (char *)roster->head.comm;
    report.n_threads = dump->threads->len;
    report.threads = (Wire__Thread **)dump->threads->pdata;
    report.n_stacks = dump->stacks->len;
    report.stacks = (Wire__Stack **)dump->stacks->pdata;
    report.n_deadlocks = deadlocks->len;
    report.deadlocks = (Wire__Deadlock **)deadlocks->pdata;
    return exchange_send(exchange, RESPONSE(THREADS, threads, &report));
}

int request_threads(Exchange *exchange, const Wire__ThreadsQuery *request) {
    Pipeline *pipeline = exchange->service->pipeline;
    const Viewer *viewer = &exchange->peer.viewer;
    g_autofree char *refusal = selection_check_process(exchange, (pid_t)request->pid);
    g_autoptr(GPtrArray) rosters = refusal ? NULL : lookout_call_roll(pipeline_lookout(pipeline), &request->pid, 1);

    if (refusal)
        return exchange_refuse(exchange, "%s", refusal);
    if (!rosters->len || !viewer_sees(viewer, ((Roster *)rosters->pdata[0])->head.owner))
        return exchange_refuse(exchange, "process %u has ended", request->pid);
    g_autoptr(GPtrArray) threads = g_ptr_array_new(), stacks = g_ptr_array_new();
    g_autoptr(Stack) stack = stack_new();
    /* A target of its own, since the pipeline's belongs to a worker. */
    Scene scene = {target_new((pid_t)request->pid, pipeline_toolkit(pipeline)), rosters->pdata[0],
                   pipeline_lookout(pipeline)};
    Dump dump = {scene, viewer, .stack = stack, threads, stacks, TABLE_OF(uint32_t)};
    int r = answer(exchange, &dump);
    table_clear(&dump.stack_numbers, NULL);
    arena_clear(&dump.arena);
    target_free(scene.target);
    return r;
}
