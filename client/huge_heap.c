#include "huge_heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_BYTES = 64 << 20,       /* of addresses, which cost nothing until they are used */
    MAX_BLOCK_BYTES = 16 << 20,  /* a larger one gets a mapping of its own, in which it grows without a copy */
    FIRST_BLOCK_BYTES = 1 << 20, /* more than the heap has at first, so that it grows */
};

void huge_heap_begin(void) {
    char *start = sbrk(0);

    mallopt(M_MMAP_THRESHOLD, MAX_BLOCK_BYTES);
    mallopt(M_TOP_PAD, HUGE_BYTES);
    void *volatile block = malloc(FIRST_BLOCK_BYTES);
    free(block);
    madvise(start, (char *)sbrk(0) - start, MADV_HUGEPAGE);
}
