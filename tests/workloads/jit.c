/*
 * jit [MEMORY]: a JIT compiler that is told what to do. It prints the address of its code. Then each line of input runs
 * that code for a moment and is echoed, and a line that is a path first maps that file, as the writer of a jitdump
 * does.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "workload.h"

/* push rbp; mov rbp, rsp; again: dec rdi; jnz again; pop rbp; ret */
static const unsigned char CODE[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

DISTINCT static void run_code(void (*code)(long)) {
    for (double end = seconds_of(CLOCK_THREAD_CPUTIME_ID) + 0.25; seconds_of(CLOCK_THREAD_CPUTIME_ID) < end;)
        code(1000000);
}

static void *allocate(const char *memory) {
    if (strcmp(memory, "segment") == 0) {
        int id = shmget(IPC_PRIVATE, 4096, 0700);
        void *segment = shmat(id, NULL, SHM_EXEC);

        shmctl(id, IPC_RMID, NULL);
        return segment;
    }
    if (strcmp(memory, "heap") == 0)
        return aligned_alloc(4096, 4096);
    int fd = strcmp(memory, "memfd") == 0 ? memfd_create("libjit.so", 0)
             : *memory == '/'             ? open(memory, O_RDWR | O_CREAT, 0700)
                                          : -1;
    if (fd >= 0 && ftruncate(fd, 4096) < 0)
        abort();
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE,
                (strcmp(memory, "private") == 0 ? MAP_PRIVATE : MAP_SHARED) | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
}

int main(int argc, char **argv) {
    void *code = allocate(argc > 1 ? argv[1] : "private");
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
