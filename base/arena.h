/* Many small allocations that are freed together. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    GSList *blocks;
    uint8_t *next;
    size_t left_bytes;
    size_t size_bytes;
} Arena;

void *arena_allocate(Arena *arena, size_t size_bytes);
void *arena_copy(Arena *arena, const void *data, size_t size_bytes);
char *arena_copy_string(Arena *arena, const char *text);

void arena_clear(Arena *arena);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arena, arena_clear)
