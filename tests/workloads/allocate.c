/* allocate MODE AMOUNT: uses memory in a way that is known beforehand. It waits for a line of input if GATED is set. */
#include <alloca.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

void *_Znwm(size_t size) __attribute__((weak)); /* operator new and delete, if they are linked in */
void _ZdlPv(void *block) __attribute__((weak));

static double amount;

static void *kept(void *block) {
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

/* Each returns the bytes that it has asked for. */
DISTINCT static size_t by_malloc(size_t size) {
    free(kept(malloc(size)));
    return size;
}

DISTINCT static size_t by_calloc(size_t size) {
    free(kept(calloc(size, 2)));
    return 2 * size;
}

DISTINCT static size_t by_realloc(size_t size) {
    free(kept(realloc(kept(realloc(kept(NULL), size / 2)), size)));
    return size / 2 + size;
}

DISTINCT static size_t by_alignment(size_t size) {
    void *block = NULL;

    if (posix_memalign(&block, size % 2 ? 16 : 64, size) == 0)
        free(kept(block));
    free(kept(aligned_alloc(16, size / 16 * 16)));
    return size + size / 16 * 16;
}

DISTINCT static size_t by_new(size_t size) {
    if (!_Znwm)
        return 0;
    _ZdlPv(kept(_Znwm(size)));
    return size;
}

DISTINCT static void *mix(void *totals) {
    size_t (*const sites[])(size_t) = {by_malloc, by_calloc, by_realloc, by_alignment, by_new};
    unsigned seed = gettid();

    for (double end = seconds_of(CLOCK_MONOTONIC) + amount; seconds_of(CLOCK_MONOTONIC) < end;)
        for (int i = 0; i < 5; i++) {
            ((atomic_size_t *)totals)[i] += sites[i](32 + rand_r(&seed) % 2000);
            spin(10000);
        }
    return NULL;
}

/* In two threads and a forked child, with a few microseconds of work between the calls. */
static void mode_mix(void) {
    size_t *totals = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;

    if (fork() == 0) {
        mix(totals);
        _exit(0);
    }
    pthread_create(&thread, NULL, mix, totals);
    mix(totals);
    pthread_join(thread, NULL);
    wait(NULL);
    printf("{\"by_malloc\": %zu, \"by_calloc\": %zu, \"by_realloc\": %zu, \"by_alignment\": %zu, \"by_new\": %zu}\n",
           totals[0], totals[1], totals[2], totals[3], totals[4]);
}

DISTINCT static void leak(void) {
    kept(malloc(100));
}

/* Each block lives for the next 64 calls. */
DISTINCT static void churn(void) {
    static void *blocks[64];
    static unsigned next;

    free(blocks[++next % 64]);
    blocks[next % 64] = malloc(10000);
}

/* Prints the bytes that it has leaked. */
static void mode_leak(void) {
    long n_leaked = 0;

    for (double end = seconds_of(CLOCK_MONOTONIC) + amount; seconds_of(CLOCK_MONOTONIC) < end; n_leaked++) {
        for (int i = 0; i < 20; i++) {
            churn();
            by_calloc(1000);
            by_realloc(3000);
            by_alignment(1000);
            by_new(1000);
        }
        leak();
    }
    printf("%ld\n", 100 * n_leaked);
}

/* Leaks from many depths of the stack, each of which counts as a call site. */
DISTINCT static void hoard(int depth) {
    kept(alloca(16L * depth));
    kept(malloc(8));
    KEEP_FRAME();
}

static void mode_hoard(void) {
    for (double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + amount; seconds_of(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int depth = 1; depth <= 100; depth++)
            hoard(depth);
}

/* For each line of input, makes so many calls and prints the best time for one, in nanoseconds. */
static void mode_time(void) {
    for (char line[8]; fgets(line, sizeof line, stdin);) {
        double best = 1;

        for (int round = 0; round < 20; round++) {
            double start = seconds_of(CLOCK_MONOTONIC);

            for (long i = 0; i < (long)amount; i++)
                by_malloc(64);
            start = (seconds_of(CLOCK_MONOTONIC) - start) / amount;
            best = start < best ? start : best;
        }
        printf("%f\n", best * 1e9);
    }
}

DISTINCT static void *steady(void *unused) {
    for (double end = seconds_of(CLOCK_MONOTONIC) + amount; seconds_of(CLOCK_MONOTONIC) < end;)
        by_malloc(1000);
    return NULL;
}

static void mode_steady(void) {
    steady(NULL);
}

/* Ends at the first sight of a probe on `free`, while the others are being placed. */
static void mode_flee(void) {
    char before[64];

    memcpy(before, (void *)free, sizeof before);
    puts("ready");
    while (memcmp(before, kept((void *)free), sizeof before) == 0)
        continue;
    _exit(0);
}

/* The thread that probes are bound to ends, and then another does the work. */
static void mode_orphan(void) {
    pthread_create(&(pthread_t){0}, NULL, steady, NULL);
    pthread_exit(NULL);
}

#ifdef __GLIBC__
#include <linux/filter.h>
#include <linux/seccomp.h>

/* Killed by any system call from 335 on, where that of a return probe is. */
static void mode_seccomp(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 335, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) < 0)
        abort();
    steady(NULL);
}
#else
#define mode_seccomp abort
#endif

static inline __attribute__((always_inline)) void touch(size_t n_pages) {
    char *pages = mmap(NULL, n_pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (size_t i = 0; i < n_pages; i++)
        *(volatile char *)(pages + i * 4096) = 1;
    munmap(pages, n_pages * 4096);
}

DISTINCT static void touch_few(void) {
    touch(64);
}

DISTINCT static void touch_many(void) {
    touch(192);
}

/* So many times, touches 64 new pages and then 192. */
static void mode_touch(void) {
    for (long i = 0; i < (long)amount; i++) {
        touch_few();
        touch_many();
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } MODES[] = {{"mix", mode_mix},       {"leak", mode_leak},     {"time", mode_time},
                 {"steady", mode_steady}, {"orphan", mode_orphan}, {"seccomp", mode_seccomp},
                 {"touch", mode_touch},   {"hoard", mode_hoard},   {"flee", mode_flee}};

    setlinebuf(stdout);
    amount = number_argument(argc, argv, 2);
    if (getenv("GATED") && getchar() < 0)
        return 1;
    for (size_t i = 0; i < sizeof MODES / sizeof *MODES; i++)
        if (strcmp(argv[1], MODES[i].name) == 0)
            MODES[i].run();
    return 0;
}
