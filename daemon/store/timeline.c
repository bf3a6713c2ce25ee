#include "timeline.h"

#include "lock.h"

enum {
    MAX_NAMES = 256 /* a JVM chooses some */
};

struct Timeline {
    Store *const *stores;
    GMutex lock;
    Module *module;
    GHashTable *frames; /* by name */
    Stack *stack;
};

Timeline *timeline_new(Store *const *stores) {
    Timeline timeline = {stores, .module = module_new("[timeline]", NULL, false),
                         .frames = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)frame_unref),
                         .stack = stack_new()};

    return g_memdup2(&timeline, sizeof timeline);
}

void timeline_free(Timeline *timeline) {
    if (!timeline)
        return;
    module_unref(timeline->module);
    g_hash_table_unref(timeline->frames);
    stack_free(timeline->stack);
    g_free(timeline);
}

void timeline_add(Timeline *timeline, KindId kind, const char *name, Sample sample, Origin *origin) {
    LOCK_SCOPE(&timeline->lock);
    Frame *frame = g_hash_table_lookup(timeline->frames, name);

    if (!frame) {
        if (g_hash_table_size(timeline->frames) == MAX_NAMES)
            g_hash_table_remove_all(timeline->frames);
        frame = frame_new_plain(timeline->module, name, true);
        g_hash_table_insert(timeline->frames, g_strdup(name), frame);
    }
    stack_reset(timeline->stack);
    stack_push(timeline->stack, frame);
    store_add(timeline->stores[kind], sample, origin, timeline->stack);
}
