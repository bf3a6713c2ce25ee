#include "deadlock.h"

#include "descriptor.h"

enum {
    MAX_TRIES = 5, /* a JVM wakes a monitor's waiter now and then */
    PAUSE_US = 3000,
};

static const struct roll_entry *thread_at(const Scene *scene, int index) {
    return &g_array_index(scene->roster->entries, struct roll_entry, index);
}

int deadlock_holder_of(const Scene *scene, const Sighting *sighting) {
    const struct roll_entry *holder =
        sighting->lock.is_endless ? roster_find_inner(scene->roster, sighting->lock.inner_holder) : NULL;

    return holder ? (int)(holder - thread_at(scene, 0)) : -1;
}

/* 0 unless all of them are asleep. Their marks only grow, so the sum stays the same only if each does. */
static uint64_t sum_marks(const Scene *scene, const GArray *cycle) {
    uint64_t sum = 0;
    Glance glance;

    for (guint i = 0; i < cycle->len; i++) {
        scoped_fd fd = lookout_aim(scene->lookout, (pid_t)thread_at(scene, g_array_index(cycle, int, i))->tid);
        if (lookout_glance(scene->lookout, fd, &glance) < 0 || glance.look.state != TASK_ASLEEP || !glance.look.mark)
            return 0;
        sum += glance.look.mark;
    }
    return sum;
}

static bool is_closed(const Scene *scene, const GArray *cycle, Stack *stack) {
    for (guint i = 0; i < cycle->len; i++) {
        g_auto(Sighting) sighting;
        if (sighting_take(&sighting, scene, thread_at(scene, g_array_index(cycle, int, i)), true) < 0)
            return false;
        sighting_unwind(&sighting, scene, stack);
        if (deadlock_holder_of(scene, &sighting) != g_array_index(cycle, int, (i + 1) % cycle->len))
            return false;
    }
    return true;
}

static bool is_lasting(const Scene *scene, const GArray *cycle, Stack *stack) {
    for (int i = 0; i < MAX_TRIES; i++, g_usleep(PAUSE_US)) {
        uint64_t sum = sum_marks(scene, cycle);
        if (sum && is_closed(scene, cycle, stack) && sum_marks(scene, cycle) == sum)
            return true;
    }
    return false;
}

GPtrArray *deadlock_find(const Scene *scene, const int *holders, Stack *stack) {
    int n_threads = (int)scene->roster->entries->len;
    GPtrArray *cycles = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autofree int *reached_from = g_new0(int, n_threads); /* plus one */

    for (int start = 0; start < n_threads; start++) {
        int index = start;
        for (; index >= 0 && !reached_from[index]; index = holders[index])
            reached_from[index] = start + 1;
        if (index < 0 || reached_from[index] != start + 1)
            continue;
        g_autoptr(GArray) cycle = g_array_new(FALSE, FALSE, sizeof(int));
        for (int member = index; !cycle->len || member != index; member = holders[member])
            g_array_append_val(cycle, member);
        if (is_lasting(scene, cycle, stack))
            g_ptr_array_add(cycles, g_steal_pointer(&cycle));
    }
    return cycles;
}
