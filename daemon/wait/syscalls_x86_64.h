/* The system call that a thread is in. */
#pragma once

#include <sys/syscall.h>

#include "lookout.h"

typedef enum {
    SYSCALL_OTHER,
    SYSCALL_SOCKET,
    SYSCALL_TRANSFER, /* on a descriptor of any sort, which comes first */
    SYSCALL_POLL,
    SYSCALL_SELECT,
    SYSCALL_EPOLL,
    SYSCALL_MEMORY, /* or one that makes a process */
    SYSCALL_FUTEX,
    SYSCALL_FLOCK,
    SYSCALL_FCNTL,
} SyscallKind;

static inline SyscallKind syscall_kind(const Glance *glance) {
    static const uint8_t KINDS_BY_NUMBER[] = {
        [SYS_accept] = SYSCALL_SOCKET,      [SYS_accept4] = SYSCALL_SOCKET,    [SYS_connect] = SYSCALL_SOCKET,
        [SYS_recvfrom] = SYSCALL_SOCKET,    [SYS_recvmsg] = SYSCALL_SOCKET,    [SYS_recvmmsg] = SYSCALL_SOCKET,
        [SYS_sendto] = SYSCALL_SOCKET,      [SYS_sendmsg] = SYSCALL_SOCKET,    [SYS_sendmmsg] = SYSCALL_SOCKET,
        [SYS_read] = SYSCALL_TRANSFER,      [SYS_readv] = SYSCALL_TRANSFER,    [SYS_write] = SYSCALL_TRANSFER,
        [SYS_writev] = SYSCALL_TRANSFER,    [SYS_sendfile] = SYSCALL_TRANSFER, [SYS_splice] = SYSCALL_TRANSFER,
        [SYS_poll] = SYSCALL_POLL,          [SYS_ppoll] = SYSCALL_POLL,        [SYS_select] = SYSCALL_SELECT,
        [SYS_pselect6] = SYSCALL_SELECT,    [SYS_epoll_wait] = SYSCALL_EPOLL,  [SYS_epoll_pwait] = SYSCALL_EPOLL,
        [SYS_epoll_pwait2] = SYSCALL_EPOLL, [SYS_mmap] = SYSCALL_MEMORY,       [SYS_munmap] = SYSCALL_MEMORY,
        [SYS_mremap] = SYSCALL_MEMORY,      [SYS_mprotect] = SYSCALL_MEMORY,   [SYS_madvise] = SYSCALL_MEMORY,
        [SYS_brk] = SYSCALL_MEMORY,         [SYS_clone] = SYSCALL_MEMORY,      [SYS_clone3] = SYSCALL_MEMORY,
        [SYS_fork] = SYSCALL_MEMORY,        [SYS_vfork] = SYSCALL_MEMORY,      [SYS_membarrier] = SYSCALL_MEMORY,
        [SYS_futex] = SYSCALL_FUTEX,        [SYS_flock] = SYSCALL_FLOCK,       [SYS_fcntl] = SYSCALL_FCNTL,
    };

    return (uint64_t)glance->look.syscall < sizeof KINDS_BY_NUMBER && !(glance->record.flags & RECORD_32_BIT)
               ? KINDS_BY_NUMBER[glance->look.syscall]
               : SYSCALL_OTHER;
}

static inline uint64_t syscall_argument(const Glance *glance, int index) {
    static const uint8_t REGISTERS[] = {R_DI, R_SI, R_DX, R_10};

    return glance->record.registers[REGISTERS[index]];
}
