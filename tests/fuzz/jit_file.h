/* A file in which a JIT compiler lists its code must give the same names whether it is read at once or as it grows. */
#pragma once

#include "fuzz.h"
#include "runtime.h"

static inline const char *jit_file_name_code(Runtime *runtime, Walk *walk, uint64_t address) {
    const Frame *frame = runtime->type->name_code(runtime, walk, address);

    return frame ? frame->lines[0].function->name : NULL;
}

/* `fd` is the process's file, which is empty. The last byte of the input says where its writer pauses. */
static inline void jit_file_check(const RuntimeType *type, Process *process, int fd, Cursor input, GArray *addresses) {
    size_t pause = input.size ? input.size * input.data[input.size - 1] / 256 : 0;
    struct record record = {.time_ns = clock_now_ns()};
    g_autoptr(Stack) stack = stack_new();
    Walk walk = walk_begin(&record, input.data, process, stack);
    Runtime *early = type->probe(process), *late = type->probe(process);

    process->has_jit = true;
    g_assert_cmpint(write(fd, input.data, pause), ==, pause);
    for (guint i = 0; i < addresses->len; i++)
        if (!jit_file_name_code(early, &walk, g_array_index(addresses, uint64_t, i)))
            type->promise_name(early, g_array_index(addresses, uint64_t, i));
    g_assert_cmpint(write(fd, input.data + pause, input.size - pause), ==, input.size - pause);
    record.time_ns = clock_now_ns();
    for (guint i = 0; i < addresses->len; i++)
        g_assert_cmpstr(jit_file_name_code(early, &walk, g_array_index(addresses, uint64_t, i)), ==,
                        jit_file_name_code(late, &walk, g_array_index(addresses, uint64_t, i)));
    type->free(early);
    type->free(late);
}
