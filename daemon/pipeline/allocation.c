#include "allocation.h"

#include "tier.h"

void allocation_trim_native(Stack *stack) {
    uint32_t n_leaves = stack->n_frames > 1;

    while (n_leaves + 1 < stack->n_frames &&
           g_str_has_prefix(stack->frames[n_leaves]->lines[0].function->name, "operator new"))
        n_leaves++;
    stack_replace_leaves(stack, n_leaves, NULL);
}

static bool is_java_method(const Frame *frame) {
    const Function *function = frame->lines[0].function;

    /* Unlike a stub, a native method has a signature. */
    return !frame->module->has_offsets &&
           (tier_of_module(frame->module->path) < TIER_STUB || function->system_name != function->name);
}

void allocation_trim_java(Stack *stack, Frame *class) {
    uint32_t n_leaves = 0;

    while (n_leaves < stack->n_frames && !is_java_method(stack->frames[n_leaves]))
        n_leaves++;
    /* The JVM also allocates for itself, with no Java method on the stack. */
    stack_replace_leaves(stack, n_leaves < stack->n_frames ? n_leaves : stack->n_frames > 1, class);
}
