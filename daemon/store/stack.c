#include "stack.h"

Stack *stack_new(void) {
    Stack *stack = g_new(Stack, 1);

    stack->held = g_ptr_array_new_with_free_func((GDestroyNotify)frame_unref);
    stack_reset(stack);
    return stack;
}

void stack_free(Stack *stack) {
    if (!stack)
        return;
    g_ptr_array_unref(stack->held);
    g_free(stack);
}

void stack_reset(Stack *stack) {
    stack->n_frames = 0;
    stack->is_complete = true;
    if (stack->held->len)
        g_ptr_array_set_size(stack->held, 0);
}

Frame *stack_hold(Stack *stack, Frame *frame) {
    g_ptr_array_add(stack->held, frame);
    return frame;
}

void stack_replace_leaves(Stack *stack, uint32_t n_leaves, Frame *frame) {
    uint32_t n_added = frame && (n_leaves || !stack_is_full(stack));

    stack->n_frames -= n_leaves;
    memmove(stack->frames + n_added, stack->frames + n_leaves, stack->n_frames * sizeof(Frame *));
    if (n_added)
        stack->frames[0] = frame;
    stack->n_frames += n_added;
}
