// operators SECONDS: uses each form of operator new and delete, and leaks from each. It starts at a line of input.
#include <initializer_list>
#include <new>
#include <unistd.h>

#include "workload.h"

static const std::align_val_t WIDE{64};
static void *volatile block;

#define SITE(name, statement) \
    extern "C" DISTINCT void name(size_t size) { \
        statement; \
        block = nullptr; \
    }

SITE(leak_plain, block = operator new(size))
SITE(leak_array, block = operator new[](size))
SITE(leak_nothrow, block = operator new(size, std::nothrow))
SITE(leak_aligned, block = operator new(size, WIDE))
SITE(leak_aligned_nothrow, block = operator new[](size, WIDE, std::nothrow))
SITE(leak_after_throw, block = malloc(size))

SITE(free_plain, operator delete(block = operator new(size)))
SITE(free_sized, operator delete(block = operator new(size), size))
SITE(free_array, operator delete[](block = operator new[](size), size))
SITE(free_nothrow, operator delete(block = operator new(size, std::nothrow), std::nothrow))
SITE(free_aligned, operator delete(block = operator new(size, WIDE), WIDE))
SITE(free_aligned_sized, operator delete[](block = operator new[](size, WIDE), size, WIDE))

#ifdef THROUGH_POINTER
// An operator new[] whose return instruction cannot be found.
static void *(*volatile take)(size_t) = [](size_t) { return sbrk(0); };

DISTINCT void *operator new[](size_t size) {
    return take(size);
}

void operator delete[](void *, size_t) noexcept {
}
#endif

DISTINCT static void fail_to_allocate() {
    try {
        block = operator new(1ULL << 60);
        abort();
    } catch (const std::bad_alloc &) {
    }
}

int main(int argc, char **argv) {
    size_t total = 0;

    getchar();
    double end = seconds_of(CLOCK_MONOTONIC) + number_argument(argc, argv, 1);
    for (long i = 0; seconds_of(CLOCK_MONOTONIC) < end; i++) {
        size_t size = 64 << i % 6; // allocators have other paths from 1 kB on

        for (auto site : {leak_plain, leak_array, leak_nothrow, leak_aligned, leak_aligned_nothrow})
            site(size);
        if (i % 5 == 0 && !getenv("NO_THROW"))
            fail_to_allocate();
        leak_after_throw(size);
        // Each has a size of its own, or a block that is reused would hide a delete that was missed.
        size_t other = 2048;
        for (auto site : {free_plain, free_sized, free_array, free_nothrow, free_aligned, free_aligned_sized})
            if (i % 7 == 0)
                site(other += 1024);
        total += size;
    }
    printf("%zu\n", total);
}
