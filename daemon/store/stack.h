/* One sample's frames while it is being unwound, leaf first. */
#pragma once

#include "frame.h"

enum {
    MAX_STACK_FRAMES = 8192
};

typedef struct {
    uint32_t n_frames;
    bool is_complete;
    GPtrArray *held;                     /* frames that no cache keeps alive */
    Frame *frames[MAX_STACK_FRAMES + 1]; /* one more, to say why the stack ends */
} Stack;

Stack *stack_new(void);
void stack_free(Stack *stack);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stack, stack_free)

void stack_reset(Stack *stack);

/* Takes over a reference until the next reset, and returns the frame. */
Frame *stack_hold(Stack *stack, Frame *frame);

/* `frame` may be NULL, to put nothing in their place. */
void stack_replace_leaves(Stack *stack, uint32_t n_leaves, Frame *frame);

static inline bool stack_is_full(const Stack *stack) {
    return stack->n_frames >= MAX_STACK_FRAMES;
}

/* The frame must stay alive until the stack is stored. */
static inline void stack_push(Stack *stack, Frame *frame) {
    if (stack->n_frames <= MAX_STACK_FRAMES)
        stack->frames[stack->n_frames++] = frame;
}
