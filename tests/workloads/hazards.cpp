// hazards SECONDS: throws from operator new, switches stacks and forks, and fails unless all of it works.
#include <new>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "workload.h"

static ucontext_t caller, coroutine;
static void *volatile block;

// Switches stacks from within operator new, and then throws through it.
static void on_no_memory() {
    swapcontext(&caller, &coroutine);
    throw std::bad_alloc();
}

DISTINCT static void allocate_aside() {
    for (;;) {
        free(block = malloc(100));
        swapcontext(&coroutine, &caller);
    }
}

int main(int argc, char **argv) {
    static char stack[1 << 16];
    volatile size_t too_much = 1ULL << 60;
    int status = 0;

    getcontext(&coroutine);
    coroutine.uc_stack = {stack, 0, sizeof stack};
    makecontext(&coroutine, allocate_aside, 0);
    std::set_new_handler(on_no_memory);
    for (double end = seconds_of(CLOCK_MONOTONIC) + number_argument(argc, argv, 1);
         !status && seconds_of(CLOCK_MONOTONIC) < end;) {
        for (int i = 0; i < 5000; i++) {
            try {
                block = operator new(too_much);
                return 1;
            } catch (const std::bad_alloc &) {
                operator delete(block = operator new(100));
            }
        }
        if (fork() == 0)
            _exit(!(block = malloc(100)));
        wait(&status);
    }
    return status != 0;
}
