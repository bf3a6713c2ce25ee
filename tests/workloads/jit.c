/*
 * jit: a JIT compiler that is told what to do. It prints the address of its code. Then each line of input runs that
 * code for a moment and is echoed, and a line that is a path first maps that file, as the writer of a jitdump does.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

/* push rbp; mov rbp, rsp; again: dec rdi; jnz again; pop rbp; ret */
static const unsigned char CODE[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

DISTINCT static void run_code(void (*code)(long)) {
    for (double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + 0.25; seconds_of(CLOCK_THREAD_CPUTIME_ID) < end;)
        code(1000000);
}

int main(void) {
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char line[4096];

    memcpy(code, CODE, sizeof CODE);
    mprotect(code, 4096, PROT_READ | PROT_EXEC);
    setlinebuf(stdout);
    printf("%p\n", code);
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        if (*line == '/' && mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(line, O_RDONLY), 0) == MAP_FAILED)
            return 1;
        run_code((void (*)(long))code);
        puts(line);
    }
    return 0;
}
