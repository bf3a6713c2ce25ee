/*
 * simulate_history DIRECTORY SECONDS: writes the history of a busy machine with 64 CPUs, through the daemon's own code.
 * Its 500 processes, numbered from 1000, run 50 programs with 4 threads each. Its clock starts at 0.
 */
#include <math.h>
#include <stdio.h>

#include "scribe.h"

enum {
    N_CPUS = 64,
    FREQUENCY_HZ = 49,
    N_PROCESSES = 500,
    N_THREADS = 4,
    N_PROGRAMS = 50,
    N_FUNCTIONS = 1000, /* of each program, as are the next two */
    N_FRAMES = 3000,
    N_NODES = 5000,
    WRITE_SECONDS = 5,
};

typedef struct {
    Frame *frames[N_FRAMES];
    Node nodes[N_NODES];
} Program;

/* Small numbers are far more likely, as a few stacks have most of the time. */
static uint32_t draw_skewed(GRand *random, uint32_t limit) {
    return (uint32_t)exp(g_rand_double(random) * log(limit));
}

static Module *make_program(GRand *random, int number, Program *program) {
    g_autofree char *path = g_strdup_printf("/usr/bin/service%d", number);
    Module *module = module_new(path, "", true);
    Function *functions[N_FUNCTIONS];

    for (int i = 0; i < N_FUNCTIONS; i++) {
        g_autofree char *name = g_strdup_printf("service%d::Part%d::work_%08x", number, i / 20, g_rand_int(random));

        functions[i] = function_new(name, NULL, NULL, true);
    }
    for (int i = 0; i < N_FRAMES; i++)
        program->frames[i] =
            frame_new(module, i % N_FUNCTIONS * 512 + i / N_FUNCTIONS * 37, &(Line){functions[i % N_FUNCTIONS]}, 1);
    /* Each is called by a fairly recent one, which makes stacks some 25 frames deep. */
    for (int i = 1; i < N_NODES; i++)
        program->nodes[i] =
            (Node){program->frames[g_rand_int_range(random, 0, N_FRAMES)], g_rand_int_range(random, i / 2, i)};
    return module;
}

int main(int argc, char **argv) {
    static Program programs[N_PROGRAMS];
    static Origin *origins[N_PROCESSES * N_THREADS];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Stack) stack = stack_new();
    Module *modules[N_PROGRAMS];
    Counters counters = {0};
    Store *stores[N_KINDS];

    for (int i = 0; i < N_PROGRAMS; i++)
        modules[i] = make_program(random, i, &programs[i]);
    for (int i = 0; i < N_PROCESSES * N_THREADS; i++) {
        struct record head = {
            .pid = 1000 + i / N_THREADS, .tid = 10000 + i, .owner = NO_OWNER, .comm = "service", .thread = "worker"};

        origins[i] = origin_new(&head, NULL, modules[i / N_THREADS % N_PROGRAMS]);
    }
    for (int kind = 0; kind < N_KINDS; kind++)
        store_set_limit(stores[kind] = store_new(STORE_ROUNDS_ALL, &counters), N_CPUS << 20, N_CPUS);
    Scribe *scribe = scribe_new(argv[1], "simulated", stores);

    uint64_t n_seconds = strtoull(argv[2], NULL, 10);
    for (uint64_t second = 1; second <= n_seconds; second++) {
        for (int i = 0; i < N_CPUS * FREQUENCY_HZ; i++) {
            int thread = g_rand_int_range(random, 0, N_PROCESSES * N_THREADS);
            const Node *nodes = programs[thread / N_THREADS % N_PROGRAMS].nodes;
            Sample sample = {(second - 1) * NS_PER_SECOND + i * NS_PER_SECOND / N_CPUS / FREQUENCY_HZ,
                             (uint64_t)(g_rand_double_range(random, 0.75, 1.25) * NS_PER_SECOND / FREQUENCY_HZ), 1};

            stack_reset(stack);
            for (uint32_t node = N_NODES - draw_skewed(random, N_NODES); node; node = nodes[node].caller)
                stack_push(stack, nodes[node].frame);
            store_add(stores[KIND_CPU], sample, origins[thread], stack);
        }
        g_autofree char *fault =
            second % WRITE_SECONDS && second < n_seconds
                ? NULL
                : scribe_write(scribe, second * NS_PER_SECOND, (Limits){INT64_MAX, INT64_MAX}, second == n_seconds);
        if (fault)
            return fprintf(stderr, "%s\n", fault) > 0;
    }
    scribe_free(scribe);
    fflush(NULL);
    _Exit(EXIT_SUCCESS);
}
