#include "arena.h"

enum {
    BLOCK_BYTES = 64 * 1024
};

void *arena_allocate(Arena *arena, size_t size_bytes) {
    size_t aligned_bytes = (size_bytes + 7) & ~(size_t)7;

    if (aligned_bytes > arena->left_bytes || !arena->next) {
        arena->left_bytes = MAX(aligned_bytes, BLOCK_BYTES);
        arena->next = g_malloc(arena->left_bytes);
        arena->blocks = g_slist_prepend(arena->blocks, arena->next);
        arena->size_bytes += arena->left_bytes;
    }
    arena->next += aligned_bytes;
    arena->left_bytes -= aligned_bytes;
    return arena->next - aligned_bytes;
}

void *arena_copy(Arena *arena, const void *data, size_t size_bytes) {
    void *copy = arena_allocate(arena, size_bytes);

    return size_bytes ? memcpy(copy, data, size_bytes) : copy;
}

char *arena_copy_string(Arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text) + 1);
}

void arena_clear(Arena *arena) {
    g_slist_free_full(arena->blocks, g_free);
    *arena = (Arena){0};
}
