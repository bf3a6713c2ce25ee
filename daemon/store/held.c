#include "held.h"

Held *held_new(Sample sample, Origin *origin, const Stack *stack) {
    Held *held = g_malloc(sizeof *held + stack->n_frames * sizeof(Frame *));

    sample.is_complete = stack->is_complete;
    *held = (Held){{.data = held}, sample, origin_ref(origin), stack->n_frames};
    for (uint32_t i = 0; i < stack->n_frames; i++)
        held->frames[i] = frame_ref(stack->frames[i]);
    return held;
}

void held_free(Held *held) {
    if (!held)
        return;
    for (uint32_t i = 0; i < held->n_frames; i++)
        frame_unref(held->frames[i]);
    origin_unref(held->origin);
    g_free(held);
}

bool held_is_same(const Held *held, const Origin *origin, const Stack *stack) {
    return held->origin == origin && held->n_frames == stack->n_frames &&
           memcmp(held->frames, stack->frames, held->n_frames * sizeof(Frame *)) == 0;
}

bool held_prolong(Held *held, Sample sample) {
    if (held->sample.weight + sample.weight > MAX_HELD_NS)
        return false;
    held->sample.time_ns = MAX(held->sample.time_ns, sample.time_ns);
    held->sample.weight += sample.weight;
    held->sample.count += sample.count;
    return true;
}

void held_copy_stack(const Held *held, Stack *stack) {
    stack->n_frames = held->n_frames;
    stack->is_complete = held->sample.is_complete;
    memcpy(stack->frames, held->frames, held->n_frames * sizeof(Frame *));
}
