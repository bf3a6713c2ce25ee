#include "places.h"

#include <errno.h>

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
    CgroupLayout *layout;
    GMutex lock;
    Table by_ids;
    uint32_t n_doubts;
};

Places *places_new(void) {
    return g_memdup2(&(Places){cgroup_layout_new(), .by_ids = TABLE_OF(Place)}, sizeof(Places));
}

static void clear_place(void *place) {
    labels_unref(((Place *)place)->labels);
}

void places_free(Places *places) {
    if (!places)
        return;
    table_clear(&places->by_ids, clear_place);
    cgroup_layout_free(places->layout);
    g_free(places);
}

static uint64_t key_of(struct cgroups cgroups) {
    return table_mix(table_mix(0, cgroups.unified), cgroups.legacy);
}

static char *read_either(const Places *places, LayoutPart part, const char *unified_path, const char *legacy_path) {
    char *text = cgroup_layout_read(places->layout, part, unified_path);

    return text ? text : cgroup_layout_read(places->layout, part, legacy_path);
}

/* False if there may be a path, which cannot be found now. A cgroup that has been removed has none. */
static bool find_path(uint64_t id, bool is_legacy, char **ret) {
    errno = 0;
    *ret = cgroup_path_of_id(id, is_legacy);
    return *ret || (errno != EMFILE && errno != ENFILE && errno != ENOMEM);
}

static Labels *make_labels(const Places *places, struct cgroups cgroups, bool *ret_has_name) {
    g_autofree char *path = NULL, *legacy_path = NULL;

    if (!find_path(cgroups.unified, false, &path) || !find_path(cgroups.legacy, true, &legacy_path))
        return NULL;
    g_autofree char *unit = read_either(places, LAYOUT_UNIT, path, legacy_path);
    g_autofree char *pod = read_either(places, LAYOUT_POD, path, legacy_path);
    g_autofree char *id = read_either(places, LAYOUT_CONTAINER, path, legacy_path);
    id = id ? id : read_either(places, LAYOUT_MACHINE, path, legacy_path);
    g_autofree char *user = id ? cgroup_layout_read(places->layout, LAYOUT_USER, path) : NULL;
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
    g_autoptr(Labels) labels = make_labels(places, cgroups, &has_name);
    if (!labels)
        return places_recall(places, cgroups);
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
