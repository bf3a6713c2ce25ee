/* kernel_work MODE SECONDS [NAME]: has the kernel work for it, in places that are easily missed. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/io_uring.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

enum {
    SWITCHED_OFF = 77
};

/* Runs a BPF program that is attached to nothing, and keeps it loaded until its input ends. */
static void run_bpf(double seconds, const char *name) {
    const struct bpf_insn countdown[] = {{BPF_ALU64 | BPF_MOV | BPF_K, .imm = 5000},
                                         {BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1},
                                         {BPF_JMP | BPF_JNE | BPF_K, .off = -2},
                                         {BPF_JMP | BPF_EXIT}};
    static union bpf_attr load, run;
    static char packet[64];

    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insns = (uintptr_t)countdown;
    load.insn_cnt = sizeof countdown / sizeof *countdown;
    load.license = (uintptr_t) "";
    snprintf(load.prog_name, sizeof load.prog_name, "%s", name);
    run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    run.test.data_in = (uintptr_t)packet;
    run.test.data_size_in = sizeof packet;
    run.test.repeat = 1000;
    while (seconds_of(CLOCK_PROCESS_CPUTIME_ID) < seconds)
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) < 0)
            abort();
    puts("done");
    fflush(stdout);
    getchar();
}

/* Hands one read after another to io_uring's workers. */
static void run_workers(double seconds) {
    static char buffer[1 << 20];
    struct io_uring_params parameters = {0};
    int fd = (int)syscall(SYS_io_uring_setup, 1, &parameters);

    if (fd < 0)
        exit(SWITCHED_OFF);
    char *rings = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(NULL, sizeof *entry, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){IORING_OP_READ, IOSQE_ASYNC, .fd = open("/dev/urandom", O_RDONLY),
                                   .addr = (uintptr_t)buffer, .len = sizeof buffer};
    while (seconds_of(CLOCK_PROCESS_CPUTIME_ID) < seconds) {
        ++*(_Atomic unsigned *)(rings + parameters.sq_off.tail);
        if (syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) != 1)
            abort();
        ++*(_Atomic unsigned *)(rings + parameters.cq_off.head);
    }
}

int main(int argc, char **argv) {
    double seconds = number_argument(argc, argv, 2);

    if (strcmp(argv[1], "bpf") == 0)
        run_bpf(seconds, argv[3]);
    else
        run_workers(seconds);
    return 0;
}
