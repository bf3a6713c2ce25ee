#include "census.h"

#include <errno.h>

#include "lock.h"

struct Census {
    Gate *gate;
    Places *places;
    GMutex lock;
    Rules rules;
};

Census *census_new(Gate *gate) {
    return g_memdup2(&(Census){gate, places_new()}, sizeof(Census));
}

void census_free(Census *census) {
    if (!census)
        return;
    places_free(census->places);
    rules_clear(&census->rules);
    g_free(census);
}

Places *census_places(const Census *census) {
    return census->places;
}

void census_set_rules(Census *census, const Rules *rules) {
    LOCK_SCOPE(&census->lock);

    rules_clear(&census->rules);
    census->rules = rules_copy(rules);
    gate_reset(census->gate, rules_exist(rules));
}

bool census_admits(Census *census, const Labels *labels) {
    if (!gate_has_rules(census->gate))
        return true;
    LOCK_SCOPE(&census->lock);
    return labels && rules_admit(&census->rules, labels);
}

bool census_judge(Census *census, struct cgroups cgroups, const Labels *labels) {
    if (!gate_has_rules(census->gate))
        return true;
    LOCK_SCOPE(&census->lock);
    bool is_admitted = labels && rules_admit(&census->rules, labels);
    gate_judge(census->gate, cgroups, is_admitted ? VERDICT_ADMITTED : labels ? VERDICT_EXCLUDED : VERDICT_UNKNOWN);
    return is_admitted;
}

int census_inspect(Census *census, pid_t pid, Origin **origin) {
    struct record head;

    int verdict = gate_inspect(census->gate, pid, &head);
    if (verdict < 0)
        return verdict;
    if (verdict == VERDICT_OUTSIDE) {
        origin_renew(origin, &(struct record){.owner = head.owner}, NULL, NULL);
        return -EACCES;
    }
    g_autoptr(Labels) labels = places_find(census->places, head.cgroups);
    origin_renew(origin, &head, labels, NULL);
    return census_judge(census, head.cgroups, labels) ? 0 : -EPERM;
}

typedef struct {
    Census *census;
    GPtrArray *origins;
} Listing;

static void add_process(void *context, const struct record *head) {
    Listing *listing = context;
    g_autoptr(Labels) labels = head->pid == head->tid ? places_find(listing->census->places, head->cgroups) : NULL;

    if (labels && census_admits(listing->census, labels))
        g_ptr_array_add(listing->origins, origin_new(head, labels, NULL));
}

GPtrArray *census_list(Census *census) {
    Listing listing = {census, g_ptr_array_new_with_free_func((GDestroyNotify)origin_unref)};

    gate_visit(census->gate, add_process, &listing);
    return listing.origins;
}
