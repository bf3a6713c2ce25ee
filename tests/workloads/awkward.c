/*
 * awkward MODE AMOUNT: is as hard to profile as it can be. It says "ready", and then for each line of input does the
 * mode's work and says "done".
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

enum {
    PAGE_BYTES = 4096,
    RUBBISH_WORDS = 8192,
    WANDER_DEPTH = 100,
    TURNS_A_SECOND = 1000 * 1000 * 1000, /* roughly, where there is no stack to ask the clock with */
};

static double amount;

DISTINCT static void leaf(double seconds) {
    burn(seconds);
}

static void mode_plain(void) {
    leaf(amount);
}

DISTINCT static void spin_on(uintptr_t stack, uintptr_t frame) {
    long n_turns = (long)(amount * TURNS_A_SECOND);

    __asm__ volatile("xchg %1, %%rsp; xchg %2, %%rbp; 1: dec %0; jnz 1b; xchg %1, %%rsp; xchg %2, %%rbp"
                     : "+a"(n_turns), "+d"(stack), "+c"(frame));
}

static uintptr_t random_word(void) {
    return (uintptr_t)random() << 33 ^ (uintptr_t)random();
}

static void mode_noise(void) {
    volatile uintptr_t words[RUBBISH_WORDS];

    for (int i = 0; i < RUBBISH_WORDS; i++)
        words[i] = random_word();
    spin_on((uintptr_t)words, (uintptr_t)&words[8]);
}

/* Every word is an address in code that has no rules, or a frame pointer that leads to itself. */
static void mode_loop(void) {
    volatile uintptr_t words[RUBBISH_WORDS];
    char *calls = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memset(calls, 0xe8, PAGE_BYTES);
    for (int i = 0; i < RUBBISH_WORDS; i++)
        words[i] = i % 2 ? (uintptr_t)calls + 64 : (uintptr_t)&words[i];
    spin_on((uintptr_t)&words[1], (uintptr_t)&words[8]);
}

static void mode_nowhere(void) {
    const uintptr_t places[] = {0, 7, UINTPTR_MAX - 7, 0xffffffff81000000, 0x7ffffffff000, 1ULL << 63};

    for (size_t i = 0; i < sizeof places / sizeof *places; i++)
        spin_on(places[i], places[i]);
}

// NOLINTBEGIN(misc-no-recursion)
static void wander(int depth);

DISTINCT static void left(int depth) {
    wander(depth);
    KEEP_FRAME();
}

DISTINCT static void right(int depth) {
    wander(depth);
    KEEP_FRAME();
}

DISTINCT static void wander(int depth) {
    if (depth)
        (random() & 1 ? left : right)(depth - 1);
    else
        spin(50000);
    KEEP_FRAME();
}
// NOLINTEND(misc-no-recursion)

/* No stack ever comes twice. */
static void mode_wander(void) {
    for (double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + amount; seconds_of(CLOCK_THREAD_CPUTIME_ID) < end;)
        wander(WANDER_DEPTH);
}

static void mode_forks(void) {
    for (long i = 0; i < (long)amount; i++) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
}

static void *end_at_once(void *unused) {
    return NULL;
}

static void mode_threads(void) {
    for (long i = 0; i < (long)amount; i++) {
        pthread_t thread;

        if (pthread_create(&thread, NULL, end_at_once, NULL) || pthread_join(thread, NULL))
            abort();
    }
}

static void *stay(void *unused) {
    pause();
    return NULL;
}

static void mode_crowd(void) {
    pthread_attr_t small;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    for (long i = 0; i < (long)amount; i++)
        if (pthread_create(&(pthread_t){0}, &small, stay, NULL))
            abort();
}

/* With gaps, so that none merge. Only the last ones stay, since the kernel allows a process 65,530. */
static void map_in_steps(long step_bytes) {
    const long n_kept = 30000;
    char *first = (char *)(1UL << 44);

    for (long i = 0; i < (long)amount; i++) {
        if (mmap(first + i * step_bytes, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                 0) == MAP_FAILED)
            abort();
        if (i >= n_kept)
            munmap(first + (i - n_kept) * step_bytes, PAGE_BYTES);
        /* Slowly enough that the daemon hears of each. */
        if (i % 200 == 0)
            usleep(1000);
    }
}

static void mode_rising(void) {
    map_in_steps(2L * PAGE_BYTES);
}

static void mode_falling(void) {
    map_in_steps(-2L * PAGE_BYTES);
}

/* Mappings, and children that inherit them. */
static void mode_heirs(void) {
    mode_falling();
    leaf(0.05);
    for (int i = 0; i < 100; i++)
        if (fork() == 0)
            stay(NULL);
}

/* Mappings, each of a file of its own. */
static void map_files(bool has_paths) {
    for (long i = 0; i < (long)amount; i++) {
        int fd = has_paths ? open(".", O_TMPFILE | O_RDWR, 0600) : memfd_create("code", 0);

        if (mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
            abort();
        close(fd);
        if (i % (has_paths ? 10 : 50) == 0)
            leaf(0.001);
    }
}

static void mode_files(void) {
    map_files(false);
}

/* The same in its working directory. */
static void mode_paths(void) {
    map_files(true);
}

/* Mappings, all of its own program. */
static void mode_itself(void) {
    int fd = open("/proc/self/exe", O_RDONLY);

    for (long i = 0; i < (long)amount; i++)
        if (mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
            abort();
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } MODES[] = {{"plain", mode_plain},     {"noise", mode_noise},   {"loop", mode_loop},
                 {"nowhere", mode_nowhere}, {"wander", mode_wander}, {"forks", mode_forks},
                 {"threads", mode_threads}, {"crowd", mode_crowd},   {"rising", mode_rising},
                 {"falling", mode_falling}, {"heirs", mode_heirs},   {"files", mode_files},
                 {"itself", mode_itself},   {"paths", mode_paths}};

    amount = number_argument(argc, argv, 2);
    setlinebuf(stdout);
    for (puts("ready"); getchar() >= 0; puts("done"))
        for (size_t i = 0; i < sizeof MODES / sizeof *MODES; i++)
            if (strcmp(argv[1], MODES[i].name) == 0)
                MODES[i].run();
    return 0;
}
