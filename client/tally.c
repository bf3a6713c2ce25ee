#include "tally.h"

#include "frame_names.h"
#include "message.h"
#include "table.h"
#include "tier.h"

const Grouping GROUPINGS[] = {
    {"function", BY_FRAME},
    {"line", BY_FRAME, .by_line = true},
    {"tier", BY_TIER},
    {"class", BY_LABELS, .labels = {"class"}},
    {"thread", BY_LABELS, .labels = {"pid", "started_ms", "tid", "thread"}},
    {"process", BY_LABELS, .labels = {"pid", "started_ms", "comm"}},
    {"container", BY_LABELS, .labels = {"container_id", "pod", "container"}},
    {"unit", BY_LABELS, .labels = {"unit"}},
    {"stack", BY_STACK},
    {"state", BY_LABELS, .labels = {"state"}},
    {"holder", BY_LABELS, .labels = {"holder_tid", "class", "holder"}, .parts = {"waiter", "holder_doing"}},
    {NULL},
};

int grouping_parse(const char *name, const Grouping **ret) {
    g_autoptr(GString) names = g_string_new(NULL);

    for (*ret = GROUPINGS; (*ret)->name; (*ret)++) {
        if (!name || g_ascii_strcasecmp(name, (*ret)->name) == 0)
            return 0;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", (*ret)->name);
    }
    return message_usage("cannot rank by '%s' (--by takes %s)", name, names->str);
}

Wire__Detail grouping_detail(const Grouping *grouping) {
    static const char *const FOR_LINES[] = {"pid", NULL}; /* to find a container's files */
    Wire__Detail detail = WIRE__DETAIL__INIT;

    detail.only_labels = !*grouping->parts;
    detail.labels = (char **)(grouping->by_line ? FOR_LINES : grouping->labels);
    detail.n_labels = g_strv_length(detail.labels);
    detail.no_lines = !grouping->by_line;
    detail.no_stacks = grouping->type == BY_LABELS;
    return detail;
}

typedef struct {
    const Pprof__Sample *example;
    char *name; /* of a stack, once it has been asked for */
} Group;

struct Tally {
    const Grouping *grouping;
    const Profile *profile;
    FrameNames *names;
    GArray *rows;
    GArray *groups;
    Table numbers;       /* of groups, plus one */
    uint64_t *last_seen; /* by frame: the call that last listed it */
    uint64_t n_calls;
};

static void clear_group(void *group) {
    g_free(((Group *)group)->name);
}

Tally *tally_new(const Grouping *grouping, const Profile *profile) {
    Tally tally = {grouping,
                   profile,
                   grouping->type <= BY_STACK ? frame_names_new(profile, grouping->by_line) : NULL,
                   g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                   g_array_new(FALSE, FALSE, sizeof(Group)),
                   TABLE_OF(uint32_t)};

    g_array_set_clear_func(tally.groups, clear_group);
    tally.last_seen = g_new0(uint64_t, tally.names ? tally.names->names->len : 0);
    return g_memdup2(&tally, sizeof tally);
}

void tally_free(Tally *tally) {
    if (!tally)
        return;
    frame_names_free(tally->names);
    g_array_unref(tally->rows);
    g_array_unref(tally->groups);
    table_clear(&tally->numbers, NULL);
    g_free(tally->last_seen);
    g_free(tally);
}

static Tier tier_of_sample(const Profile *profile, const Pprof__Sample *sample) {
    const char *module =
        sample->n_locations ? profile_module(profile, profile->message->locations[sample->locations[0] - 1]) : "";

    return *module ? tier_of_module(module) : TIER_UNKNOWN;
}

static uint64_t key_of(Tally *tally, const Pprof__Sample *sample) {
    uint64_t hash = tally->grouping->type == BY_TIER ? tier_of_sample(tally->profile, sample) : 0;

    for (const char *const *key = tally->grouping->labels; *key; key++) {
        const Pprof__Label *label = profile_label(tally->profile, sample, *key);
        hash = table_mix(table_mix(hash, label ? label->number : 0), label ? label->text : 0);
    }
    for (guint i = 0; tally->names && i < tally->rows->len; i++)
        hash = table_mix(hash, g_array_index(tally->rows, uint32_t, i));
    return hash;
}

static void drop_repeats(Tally *tally) {
    uint32_t *rows = (uint32_t *)tally->rows->data;
    guint n_kept = 0;

    tally->n_calls++;
    for (guint i = 0; i < tally->rows->len; i++) {
        uint32_t row = rows[n_kept] = rows[i];
        n_kept += tally->last_seen[row] != tally->n_calls;
        tally->last_seen[row] = tally->n_calls;
    }
    g_array_set_size(tally->rows, n_kept);
}

const GArray *tally_rows_of(Tally *tally, const Pprof__Sample *sample) {
    if (tally->names)
        frame_names_stack(tally->names, sample, tally->rows);
    if (tally->grouping->type == BY_FRAME) {
        drop_repeats(tally);
        return tally->rows;
    }
    uint32_t *number = table_add(&tally->numbers, key_of(tally, sample));
    if (!*number)
        *number = g_array_append_vals(tally->groups, &(Group){sample}, 1)->len;
    return g_array_append_vals(g_array_set_size(tally->rows, 0), &(uint32_t){*number - 1}, 1);
}

guint tally_count(const Tally *tally) {
    return tally->grouping->type == BY_FRAME ? tally->names->names->len : tally->groups->len;
}

static char *name_stack(const Tally *tally, const Pprof__Sample *sample) {
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    GString *name = g_string_new(NULL);

    frame_names_stack(tally->names, sample, stack);
    for (guint i = 0; i < stack->len; i++)
        g_string_append(g_string_append(name, i ? STACK_SEPARATOR : ""),
                        g_array_index(tally->names->names, FrameName, g_array_index(stack, uint32_t, i)).name);
    return g_string_free(name, FALSE);
}

const char *tally_name(Tally *tally, uint32_t row) {
    const Grouping *grouping = tally->grouping;

    if (grouping->type == BY_FRAME)
        return g_array_index(tally->names->names, FrameName, row).name;
    Group *group = &g_array_index(tally->groups, Group, row);
    if (grouping->type == BY_TIER)
        return TIERS[tier_of_sample(tally->profile, group->example)].name;
    if (grouping->type == BY_STACK)
        return group->name ? group->name : (group->name = name_stack(tally, group->example));
    const Pprof__Label *label =
        profile_label(tally->profile, group->example, grouping->labels[g_strv_length((char **)grouping->labels) - 1]);
    return label ? profile_text(tally->profile, label->text) : "[none]";
}

const char *tally_module(const Tally *tally, uint32_t row) {
    return tally->grouping->type == BY_FRAME ? g_array_index(tally->names->names, FrameName, row).module : "";
}

const Pprof__Sample *tally_example(const Tally *tally, uint32_t row) {
    return tally->grouping->type == BY_FRAME ? NULL : g_array_index(tally->groups, Group, row).example;
}
