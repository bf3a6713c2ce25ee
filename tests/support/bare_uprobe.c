/* bare_uprobe PID FILE OFFSET: keeps a probe that does nothing on a process until its input ends. Prints a line once it
 * is on. */
#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "descriptor.h"
#include "perf_event.h"

int main(int argc, char **argv) {
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    g_autofree char *type = descriptor_load_text(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type");
    struct perf_event_attr attributes = {
        .type = strtol(type, NULL, 10), .uprobe_path = (uintptr_t)argv[2], .probe_offset = strtoull(argv[3], NULL, 0)};
    int fd = perf_event_open(&attributes, (int)strtol(argv[1], NULL, 10), -1, 0);

    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "MIT", nothing, 2, NULL)) < 0)
        return 1;
    puts("on");
    fflush(stdout);
    return getchar() != EOF;
}
