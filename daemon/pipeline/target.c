#include "target.h"

#include "allocation.h"
#include "hotspot.h"
#include "jitdump.h"
#include "perf_map.h"
#include "text_hash.h"
#include "thread_state.h"

#define WEIGHING_INTERVAL_NS NS_PER_SECOND

enum {
    NOTABLE_PART = 256, /* of its memory */
    RUNTIME_HOTSPOT = 0,
    MAX_LABELS = 3 << 11,
    MAX_ORIGINS = 3 << 11 /* most are then of threads that have ended */
};

static const RuntimeType *const RUNTIME_TYPES[MAX_RUNTIMES] = {
    [RUNTIME_HOTSPOT] = &HOTSPOT_RUNTIME, &JITDUMP_RUNTIME, &PERF_MAP_RUNTIME};

Toolkit toolkit_make(Counters *counters) {
    return (Toolkit){catalog_new(counters), kernel_names_new(), unwinder_new(), counters,
                     module_new(LABEL_MODULE, NULL, false)};
}

void toolkit_clear(Toolkit *toolkit) {
    catalog_free(toolkit->catalog);
    kernel_names_free(toolkit->kernel_names);
    unwinder_free(toolkit->unwinder);
    module_unref(toolkit->label_module);
}

Target *target_new(pid_t pid, const Toolkit *toolkit) {
    Target *target = g_new(Target, 1);

    *target = (Target){
        .process = process_new(pid, toolkit->catalog, toolkit->counters),
        .probed_generation = UINT32_MAX,
        .origins = TABLE_OF(Origin *),
        .labels = TABLE_OF(Frame *),
        .whole_stacks = TABLE_OF(bool),
        .epolls = thread_state_new_epolls(),
        .toolkit = toolkit,
    };
    return target;
}

static void clear_origin(void *slot) {
    origin_unref(*(Origin **)slot);
}

void target_free(Target *target) {
    if (!target)
        return;
    for (int i = 0; i < MAX_RUNTIMES; i++)
        if (target->runtimes.all[i])
            target->runtimes.all[i]->type->free(target->runtimes.all[i]);
    table_clear(&target->origins, clear_origin);
    table_clear(&target->labels, frame_clear_slot);
    table_clear(&target->whole_stacks, NULL);
    table_clear(&target->epolls, NULL);
    process_free(target->process);
    g_free(target);
}

static void probe_runtimes(Target *target) {
    if (target->probed_generation == target->process->generation)
        return;
    target->probed_generation = target->process->generation;
    for (int i = 0; i < MAX_RUNTIMES; i++)
        if (!target->runtimes.all[i])
            target->runtimes.all[i] = RUNTIME_TYPES[i]->probe(target->process);
}

bool target_loads_jvm(const Event *map) {
    return g_str_has_suffix(map->path, "/libjvm.so");
}

void target_map(Target *target, const Event *map, bool makes_precise) {
    process_map(target->process, map);
    target->is_starting_jvm |= makes_precise;
    if (target_loads_jvm(map))
        probe_runtimes(target);

    /* Its first memory for code comes after it has read its options, and well before it compiles anything. */
    Runtime *hotspot = target->runtimes.all[RUNTIME_HOTSPOT];
    if (target->is_starting_jvm && hotspot && !map->inode && process_identify(target->process))
        target->is_starting_jvm = !hotspot_make_precise(hotspot, target->process);
}

static void begin_stack(const Toolkit *toolkit, const struct record *record, Stack *stack) {
    stack_reset(stack);
    if (record->n_kernel_frames)
        kernel_names_push(toolkit->kernel_names, (const uint64_t *)(record + 1), record->n_kernel_frames,
                          record->time_ns, stack);
}

void target_meet(Target *target, const struct record *head, uint64_t lost_ns) {
    if (!(head->flags & RECORD_USER))
        return;
    process_meet(target->process, head, lost_ns);
    probe_runtimes(target);
}

void target_sample(Target *target, const struct record *record, const uint8_t *bytes, uint64_t lost_ns, Stack *stack) {
    const Toolkit *toolkit = target->toolkit;

    begin_stack(toolkit, record, stack);
    if (record->flags & RECORD_USER) {
        target_meet(target, record, lost_ns);
        unwinder_walk(toolkit->unwinder, record, bytes, target->process, &target->runtimes, stack);
        Runtime *hotspot = target->runtimes.all[RUNTIME_HOTSPOT];
        if (record->java_class)
            allocation_trim_java(stack, hotspot ? hotspot_name_class(hotspot, record->java_class) : NULL);
        else if (record->size_bytes)
            allocation_trim_native(stack);
    } else if (!stack->n_frames) {
        unwinder_give_up(toolkit->unwinder, STEP_STACK_DROPPED, stack);
    }
}

Origin *target_origin(Target *target, const struct record *record, Labels *labels) {
    Module *program = process_program(target->process);

    if (target->origins.n_entries >= MAX_ORIGINS)
        table_clear(&target->origins, clear_origin);
    return origin_renew(table_add(&target->origins, record->tid), record, labels, program);
}

Frame *target_label(Target *target, const char *key, const char *text, uint32_t number) {
    if (target->labels.n_entries >= MAX_LABELS)
        table_clear(&target->labels, frame_clear_slot);
    Frame **frame = table_add(&target->labels, text_hash(key, text_hash(text, table_mix(0, number))));
    if (!*frame)
        *frame = frame_new_label(target->toolkit->label_module, key, text, number);
    return frame_ref(*frame);
}

uint64_t target_weigh(Target *target, uint64_t time_ns) {
    if (time_ns < MAX(target->weighed_ns, target->process->identity.start_time_ns) + WEIGHING_INTERVAL_NS)
        return 0;
    g_autofree char *text = identity_load(&target->process->identity, "statm");
    char *next = text ? strchr(text, ' ') : NULL;
    uint64_t resident = next ? strtoull(next, &next, 10) : 0, shared = next ? strtoull(next, NULL, 10) : 0;
    uint64_t bytes = (resident - MIN(shared, resident)) * getpagesize();

    target->weighed_ns = time_ns;
    if (MAX(bytes, target->private_bytes) - MIN(bytes, target->private_bytes) <= bytes / NOTABLE_PART)
        return 0;
    return target->private_bytes = bytes;
}

JavaLocks *target_java_locks(Target *target) {
    Runtime *hotspot = target->runtimes.all[RUNTIME_HOTSPOT];

    return hotspot ? hotspot_locks(hotspot, target->process) : NULL;
}

TargetState target_state(const Target *target) {
    const File *program = target->process->program;
    TargetState state = {.has_jvm = target->runtimes.all[RUNTIME_HOTSPOT]};

    for (int i = MAX_RUNTIMES; i-- > 0;) {
        const Runtime *runtime = target->runtimes.all[i];

        if (!runtime)
            continue;
        state.runtime = runtime->label ? runtime->label : state.runtime;
        state.note = runtime->note ? runtime->note : state.note;
        state.max_delay_ns = runtime->max_delay_ns ? runtime->max_delay_ns : state.max_delay_ns;
    }
    if (!state.note && program && binary_is_damaged(program->binary))
        state.note = "its program is a damaged ELF file (install or build it again)";
    return state;
}
