#include "filter.h"

#include "label_match.h"
#include "message.h"

enum {
    MAX_COMM_LENGTH = 15 /* the kernel cuts a name here */
};

typedef struct {
    const Wire__Selection *selection;
    const Pprof__Label *label;
    const char *text; /* of that label */
} Subject;

static bool has_pid(const Subject *subject) {
    for (size_t i = 0; i < subject->selection->n_pids; i++)
        if (subject->label && subject->label->number == subject->selection->pids[i])
            return true;
    return false;
}

static bool has_tid(const Subject *subject) {
    return subject->label && subject->label->number == subject->selection->tid;
}

static bool has_comm(const Subject *subject) {
    return subject->text && strncmp(subject->text, subject->selection->comm, MAX_COMM_LENGTH) == 0;
}

static bool has_unit(const Subject *subject) {
    return label_match_unit(subject->selection->unit, subject->text, NULL);
}

static bool has_container_name(const Subject *subject) {
    return label_match(subject->selection->container, subject->text, 0);
}

static bool has_container_id(const Subject *subject) {
    return subject->text && g_str_has_prefix(subject->text, subject->selection->container);
}

/* Leaves the samples that match in `kept`. False if none does, and none has the label. */
static bool select_by(const Profile *profile, const Wire__Selection *selection, const char *key,
                      bool (*matches)(const Subject *), GPtrArray *kept) {
    size_t n_labelled = 0;

    g_ptr_array_set_size(kept, 0);
    for (size_t i = 0; i < profile->message->n_samples; i++) {
        const Pprof__Sample *sample = profile->message->samples[i];
        const Pprof__Label *label = profile_label(profile, sample, key);

        n_labelled += label != NULL;
        if (matches(&(Subject){selection, label, label ? profile_text(profile, label->text) : NULL}))
            g_ptr_array_add(kept, (void *)sample);
    }
    return n_labelled || kept->len;
}

static int check_one_container(const Profile *profile, const char *prefix, const GPtrArray *samples) {
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < samples->len; i++)
        g_hash_table_add(
            ids, (char *)profile_text(profile, profile_label(profile, samples->pdata[i], "container_id")->text));
    g_autofree char **list = (char **)g_hash_table_get_keys_as_array(ids, NULL);
    g_autofree char *joined = g_strjoinv(", ", list);
    return g_hash_table_size(ids) > 1 ? message_fail(-ENOTUNIQ, "'%s' is the start of %u containers' ids: %s", prefix,
                                                     g_hash_table_size(ids), joined)
                                      : 0;
}

int filter_by_selection(Profile *profile, const Wire__Selection *selection) {
    Pprof__Profile *message = profile->message;
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    const struct {
        const char *key;
        bool is_given;
        bool (*matches)(const Subject *);
    } tests[] = {{"container", *selection->container, has_container_name},
                 {"unit", *selection->unit, has_unit},
                 {"pid", selection->n_pids, has_pid},
                 {"tid", selection->tid, has_tid},
                 {"comm", *selection->comm, has_comm}};

    if (g_str_has_suffix(selection->unit, ".slice"))
        return message_fail(-ENODATA, "a saved profile does not say which slice a unit is in (name the unit)");
    for (size_t t = 0; t < G_N_ELEMENTS(tests) && message->n_samples; t++) {
        if (!tests[t].is_given)
            continue;
        if (!select_by(profile, selection, tests[t].key, tests[t].matches, kept))
            return message_fail(-ENODATA, "that profile has no %s labels (leave out --%s)", tests[t].key, tests[t].key);
        if (tests[t].matches == has_container_name && !kept->len &&
            select_by(profile, selection, "container_id", has_container_id, kept) &&
            check_one_container(profile, selection->container, kept) < 0)
            return -ENOTUNIQ;
        for (message->n_samples = 0; message->n_samples < kept->len; message->n_samples++)
            message->samples[message->n_samples] = kept->pdata[message->n_samples];
    }
    return 0;
}
