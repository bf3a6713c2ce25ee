#include "places.h"

#include "cgroup.h"
#include "cgroup_layout.h"
#include "clock.h"
#include "container_names.h"
#include "lock.h"
#include "table.h"

#define DOUBTFUL_NS (10 * NS_PER_SECOND)

enum {
    MAX_PLACES = 3 << 10, /* most are then of cgroups that have gone */
    MAX_LOOKS = 32,
};

typedef struct {
    Labels *labels;
    uint64_t doubtful_until_ns; /* 0 once it has a name */
    uint32_t n_doubts;          /* that there had been when it was found */
    uint32_t n_looks;
} Place;

struct Places {
    GMutex lock;
    Table by_ids;
    uint32_t n_doubts;
};

Places *places_new(void) {
    return g_memdup2(&(Places){.by_ids = TABLE_OF(Place)}, sizeof(Places));
}

static void clear_place(void *place) {
    labels_unref(((Place *)place)->labels);
}

void places_free(Places *places) {
    if (places)
        table_clear(&places->by_ids, clear_place);
    g_free(places);
}

static uint64_t key_of(struct cgroups cgroups) {
    return table_mix(table_mix(0, cgroups.unified), cgroups.legacy);
}

static char *read_either(char *(*read)(const char *path), const char *unified_path, const char *legacy_path) {
    char *text = read(unified_path);

    return text || !legacy_path ? text : read(legacy_path);
}

static Labels *make_labels(struct cgroups cgroups, bool *ret_has_name) {
    g_autofree char *path = cgroup_path_of_id(cgroups.unified, false);
    g_autofree char *legacy_path = cgroup_path_of_id(cgroups.legacy, true);
    g_autofree char *unit = read_either(cgroup_layout_unit, path, legacy_path);
    g_autofree char *pod = read_either(cgroup_layout_pod, path, legacy_path);
    g_autofree char *id = read_either(cgroup_layout_container, path, legacy_path);
    g_autofree char *user = id ? cgroup_layout_user(path) : NULL;
    g_autofree char *name = id ? container_names_find(id, user) : container_names_find_runc(path, legacy_path);
    const char *texts[] = {
        LABEL_CGROUP,    path, LABEL_UNIT, unit, LABEL_POD, pod, LABEL_CONTAINER_ID, id ? id : name, LABEL_CONTAINER,
        name ? name : id};

    *ret_has_name = name;
    return labels_new(texts, G_N_ELEMENTS(texts) / 2);
}

static Labels *recall(Places *places, struct cgroups cgroups, bool takes_doubtful, uint32_t *ret_n_doubts) {
    LOCK_SCOPE(&places->lock);
    Place *place = table_find(&places->by_ids, key_of(cgroups));

    *ret_n_doubts = places->n_doubts;
    if (place && place->doubtful_until_ns && place->n_doubts != places->n_doubts && !takes_doubtful) {
        if (clock_now_ns() < place->doubtful_until_ns && place->n_looks++ < MAX_LOOKS)
            return NULL;
        place->doubtful_until_ns = 0;
    }
    return place ? labels_ref(place->labels) : NULL;
}

Labels *places_recall(Places *places, struct cgroups cgroups) {
    return recall(places, cgroups, true, &(uint32_t){0});
}

Labels *places_find(Places *places, struct cgroups cgroups) {
    uint32_t n_doubts;
    bool has_name;
    Labels *known = recall(places, cgroups, false, &n_doubts);

    if (known)
        return known;
    g_autoptr(Labels) labels = make_labels(cgroups, &has_name);
    LOCK_SCOPE(&places->lock);
    if (places->by_ids.n_entries >= MAX_PLACES)
        table_clear(&places->by_ids, clear_place);
    Place *place = table_add(&places->by_ids, key_of(cgroups));
    if (!place->labels || has_name) {
        labels_unref(place->labels);
        place->labels = g_steal_pointer(&labels);
        place->doubtful_until_ns = has_name ? 0 : clock_now_ns() + DOUBTFUL_NS;
    }
    place->n_doubts = n_doubts;
    return labels_ref(place->labels);
}

void places_doubt(Places *places) {
    LOCK_SCOPE(&places->lock);

    places->n_doubts++;
}
