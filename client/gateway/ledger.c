#include "ledger.h"

#include <math.h>

#include "table.h"
#include "text_hash.h"

/* Pyroscope takes 16,000 samples and 2 MB. The sizes are the most that each part can take when it is encoded. */
enum {
    MAX_SAMPLES = 15000,
    MAX_BYTES = 1900 * 1000,
    SAMPLE_BYTES = 28,
    FRAME_BYTES = 3,
    LABEL_BYTES = 14,
    LOCATION_BYTES = 24,
    LINE_BYTES = 12,
    FUNCTION_BYTES = 32,
    MAPPING_BYTES = 48,
    SEARCH_STEPS = 10, /* which find the threshold to within 2% */
};

#define FOLDED "the smallest stacks are folded into their callers, to fit a collector's limits; totals are kept"

/* Everything is known by a hash that is the same in every profile. */
struct Ledger {
    Builder *builder;
    bool is_cumulative;
    bool has_folded;
    size_t size_bytes;
    Table stacks; /* the builder's ids */
    Table samples;
    Table parts; /* the locations, functions, mappings and texts of labels that it has paid for */
};

typedef struct {
    uint64_t hash;
    uint32_t caller;
    uint32_t location;
    uint32_t depth;
    uint32_t anchor; /* the node that it is folded into, which may be itself */
    uint32_t trial;  /* the last in which it was paid for */
    bool is_known;
    double weight; /* with all that it calls */
} Node;

typedef struct {
    const Pprof__Sample *sample;
    uint32_t node;
    uint64_t fine_labels;
    uint64_t coarse_labels;
} Entry;

typedef enum {
    LABELS_FINE,
    LABELS_COARSE,
    LABELS_NONE,
} Labelling;

typedef struct {
    uint32_t node;
    Labelling labelling;
    uint64_t hash;
} Place;

/* A profile while it is being added. */
typedef struct {
    Ledger *ledger;
    const Profile *profile;
    GArray *nodes;
    Entry *entries;
    uint32_t *locations; /* the builder's ids */
    double threshold;
    bool has_no_room; /* so that all must go to the samples that there are */
    uint32_t trial;
    size_t n_bytes;
    Table new_samples;
    Table new_parts;
} Addition;

Ledger *ledger_new(const Kind *kind, int64_t period, bool is_cumulative) {
    Ledger ledger = {builder_new(kind, period), is_cumulative, .stacks = TABLE_OF(uint32_t), .samples = TABLE_OF(bool),
                     .parts = TABLE_OF(bool)};

    return g_memdup2(&ledger, sizeof ledger);
}

void ledger_free(Ledger *ledger) {
    if (!ledger)
        return;
    builder_free(ledger->builder);
    table_clear(&ledger->stacks, NULL);
    table_clear(&ledger->samples, NULL);
    table_clear(&ledger->parts, NULL);
    g_free(ledger);
}

bool ledger_would_fit(const Profile *profile) {
    return profile->message->n_samples <= MAX_SAMPLES && pprof__profile__get_packed_size(profile->message) <= MAX_BYTES;
}

static Node *node_at(const Addition *addition, uint32_t index) {
    return &g_array_index(addition->nodes, Node, index);
}

static bool has_label(const Profile *profile, const Pprof__Label *label, Labelling labelling) {
    return labelling == LABELS_FINE ||
           (labelling == LABELS_COARSE && label->text && !g_str_equal(profile_text(profile, label->key), "thread"));
}

static uint64_t hash_label(const Profile *profile, const Pprof__Label *label) {
    return table_mix(text_hash(profile_text(profile, label->text), table_mix(0, label->number)),
                     g_str_hash(profile_text(profile, label->key)));
}

static uint64_t hash_labels(const Profile *profile, const Pprof__Sample *sample, Labelling labelling) {
    uint64_t hash = 0;

    for (size_t i = 0; i < sample->n_labels; i++)
        hash += has_label(profile, sample->labels[i], labelling) ? hash_label(profile, sample->labels[i]) : 0;
    return hash;
}

static double weight_of(const Pprof__Sample *sample) {
    return (double)sample->values[sample->n_values - 1];
}

static void grow_tree(Addition *addition) {
    const Pprof__Profile *message = addition->profile->message;
    Table numbers = TABLE_OF(uint32_t);

    g_array_append_vals(addition->nodes, &(Node){.is_known = true}, 1);
    for (size_t i = 0; i < message->n_samples; i++) {
        const Pprof__Sample *sample = message->samples[i];
        uint32_t node = 0;

        node_at(addition, 0)->weight += weight_of(sample);
        for (size_t depth = sample->n_locations; depth--;) {
            uint32_t *number = table_add(&numbers, (uint64_t)node << 32 | sample->locations[depth]);

            if (!*number) {
                uint64_t hash =
                    table_mix(node_at(addition, node)->hash, message->locations[sample->locations[depth] - 1]->address);
                Node next = {hash, node, sample->locations[depth] - 1, sample->n_locations - depth,
                             .is_known = table_find(&addition->ledger->stacks, hash)};

                *number = g_array_append_val(addition->nodes, next)->len - 1;
            }
            node_at(addition, node = *number)->weight += weight_of(sample);
        }
        addition->entries[i] = (Entry){sample, node, hash_labels(addition->profile, sample, LABELS_FINE),
                                       hash_labels(addition->profile, sample, LABELS_COARSE)};
    }
    table_clear(&numbers, NULL);
}

static Place make_place(const Addition *addition, const Entry *entry, uint32_t node, Labelling labelling) {
    uint64_t labels = labelling == LABELS_FINE     ? entry->fine_labels
                      : labelling == LABELS_COARSE ? entry->coarse_labels
                                                   : 0;

    return (Place){node, labelling, table_mix(node_at(addition, node)->hash, labels)};
}

static Place find_place(const Addition *addition, const Entry *entry) {
    const Table *samples = &addition->ledger->samples;
    Place place = make_place(addition, entry, entry->node, LABELS_FINE);

    if (table_find(samples, place.hash) || weight_of(entry->sample) >= addition->threshold)
        return place;
    place = make_place(addition, entry, node_at(addition, entry->node)->anchor, LABELS_COARSE);
    while (addition->has_no_room && place.labelling != LABELS_NONE && !table_find(samples, place.hash))
        place = make_place(addition, entry, node_at(addition, place.node)->caller,
                           place.node ? LABELS_COARSE : LABELS_NONE);
    return place;
}

/* Returns whether the part is new. */
static bool pay(Addition *addition, uint64_t hash, size_t n_bytes) {
    if (table_find(&addition->ledger->parts, hash) || table_find(&addition->new_parts, hash))
        return false;
    table_add(&addition->new_parts, hash);
    addition->n_bytes += n_bytes;
    return true;
}

static void pay_for_location(Addition *addition, const Pprof__Location *location) {
    const Profile *profile = addition->profile;
    const Pprof__Mapping *mapping = profile->message->mappings[location->mapping - 1];

    if (!pay(addition, location->address, LOCATION_BYTES + location->n_lines * LINE_BYTES))
        return;
    pay(addition, ~mapping->start,
        MAPPING_BYTES + strlen(profile_text(profile, mapping->file)) +
            strlen(profile_text(profile, mapping->build_id)));
    for (size_t i = 0; i < location->n_lines; i++) {
        const Pprof__Function *function = profile->message->functions[location->lines[i]->function - 1];
        const char *name = profile_text(profile, function->name),
                   *system_name = profile_text(profile, function->system_name),
                   *file = profile_text(profile, function->file);

        pay(addition, text_hash(name, text_hash(system_name, text_hash(file, 0))),
            FUNCTION_BYTES + strlen(name) + strlen(system_name) + strlen(file));
    }
}

static void pay_for_sample(Addition *addition, const Entry *entry, Place place) {
    const Profile *profile = addition->profile;

    addition->n_bytes += SAMPLE_BYTES + (size_t)FRAME_BYTES * node_at(addition, place.node)->depth;
    for (size_t i = 0; i < entry->sample->n_labels; i++) {
        const Pprof__Label *label = entry->sample->labels[i];

        if (!has_label(profile, label, place.labelling))
            continue;
        addition->n_bytes += LABEL_BYTES;
        if (label->text)
            pay(addition, hash_label(profile, label), strlen(profile_text(profile, label->text)) + LABEL_BYTES);
    }
    for (Node *node = node_at(addition, place.node); !node->is_known && node->trial != addition->trial;
         node = node_at(addition, node->caller)) {
        node->trial = addition->trial;
        pay_for_location(addition, profile->message->locations[node->location]);
    }
}

/* The share of the limits that the profile would take at a threshold. It stops counting above `most`. */
static double try_threshold(Addition *addition, double threshold, double most) {
    double share = 0;

    addition->threshold = threshold;
    addition->trial++;
    addition->n_bytes = 0;
    table_clear(&addition->new_samples, NULL);
    table_clear(&addition->new_parts, NULL);
    for (guint i = 1; i < addition->nodes->len; i++) {
        Node *node = node_at(addition, i);

        node->anchor = node->is_known || node->weight >= threshold ? i : node_at(addition, node->caller)->anchor;
    }
    for (size_t i = 0; i < addition->profile->message->n_samples && share <= most; i++) {
        Place place = find_place(addition, &addition->entries[i]);

        if (table_find(&addition->ledger->samples, place.hash) || table_find(&addition->new_samples, place.hash))
            continue;
        table_add(&addition->new_samples, place.hash);
        pay_for_sample(addition, &addition->entries[i], place);
        share = MAX((double)addition->new_samples.n_entries / MAX_SAMPLES, (double)addition->n_bytes / MAX_BYTES);
    }
    return share;
}

/* The fuller a cumulative profile is, the more a new stack must weigh, so that there is always room for one that
 * matters. */
static void choose_threshold(Addition *addition) {
    const Ledger *ledger = addition->ledger;
    double room = 1 - MAX((double)ledger->samples.n_entries / MAX_SAMPLES, (double)ledger->size_bytes / MAX_BYTES);
    double total = node_at(addition, 0)->weight, most = ledger->is_cumulative ? room / 2 : room;
    double low = ledger->is_cumulative && room < 0.5 ? total / 1000 / (room * room) : 0, high = 2 * total + 1;

    if (try_threshold(addition, low, most) <= most)
        return;
    low = MAX(low, total / 1e8);
    for (int i = 0; i < SEARCH_STEPS; i++) {
        double middle = sqrt(low * high);

        *(try_threshold(addition, middle, most) <= most ? &high : &low) = middle;
    }
    addition->has_no_room = try_threshold(addition, high, most) > most;
    try_threshold(addition, addition->has_no_room ? INFINITY : high, 1);
}

static uint32_t copy_mapping(Builder *builder, const Profile *profile, const Pprof__Mapping *mapping) {
    return builder_mapping(builder, profile_text(profile, mapping->file), profile_text(profile, mapping->build_id));
}

static uint32_t copy_location(Addition *addition, uint32_t index) {
    const Profile *profile = addition->profile;
    const Pprof__Location *location = profile->message->locations[index];
    const Pprof__Mapping *mapping = profile->message->mappings[location->mapping - 1];
    Builder *builder = addition->ledger->builder;

    if (addition->locations[index])
        return addition->locations[index];
    g_autofree BuilderLine *lines = g_new(BuilderLine, location->n_lines);
    for (size_t i = 0; i < location->n_lines; i++) {
        const Pprof__Function *function = profile->message->functions[location->lines[i]->function - 1];

        lines[i] = (BuilderLine){builder_function(builder, profile_text(profile, function->name),
                                                  profile_text(profile, function->system_name),
                                                  profile_text(profile, function->file)),
                                 location->lines[i]->number};
    }
    return addition->locations[index] =
               builder_location(builder, copy_mapping(builder, profile, mapping),
                                (int64_t)(location->address - mapping->start), lines, location->n_lines);
}

static uint32_t copy_stack(Addition *addition, uint32_t leaf) {
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    Ledger *ledger = addition->ledger;
    const uint32_t *known = NULL;

    if (!leaf) {
        BuilderLine line = {builder_function(ledger->builder, "[folded]", "", "")};

        return builder_stack(
            ledger->builder, 0,
            builder_location(ledger->builder, builder_mapping(ledger->builder, "[unknown]", ""), -1, &line, 1));
    }
    for (; leaf && !(known = table_find(&ledger->stacks, node_at(addition, leaf)->hash));
         leaf = node_at(addition, leaf)->caller)
        g_ptr_array_add(path, node_at(addition, leaf));
    uint32_t stack = known ? *known : 0;
    for (guint i = path->len; i--;) {
        const Node *node = path->pdata[i];

        stack = builder_stack(ledger->builder, stack, copy_location(addition, node->location));
        *(uint32_t *)table_add(&ledger->stacks, node->hash) = stack;
    }
    return stack;
}

static void copy_sample(Addition *addition, const Entry *entry, Place place) {
    const Pprof__Sample *sample = entry->sample;
    const Profile *profile = addition->profile;
    Ledger *ledger = addition->ledger;
    uint32_t labels = 0;

    for (size_t i = sample->n_labels; i--;) {
        const Pprof__Label *label = sample->labels[i];

        if (has_label(profile, label, place.labelling))
            labels = builder_labels(ledger->builder, labels, profile_text(profile, label->key),
                                    label->text ? profile_text(profile, label->text) : NULL, label->number);
    }
    builder_sample(ledger->builder, copy_stack(addition, place.node), labels, (double)sample->values[0],
                   sample->values[sample->n_values - 1]);
    table_add(&ledger->samples, place.hash);
    if (!ledger->has_folded && place.hash != make_place(addition, entry, entry->node, LABELS_FINE).hash) {
        builder_comment(ledger->builder, FOLDED);
        ledger->has_folded = true;
    }
}

void ledger_add(Ledger *ledger, const Profile *profile) {
    const Pprof__Profile *message = profile->message;
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(Node));
    g_autofree Entry *entries = g_new(Entry, message->n_samples);
    g_autofree Place *places = g_new(Place, message->n_samples);
    g_autofree uint32_t *locations = g_new0(uint32_t, message->n_locations);
    Addition addition = {
        ledger, profile, nodes, entries, locations, .new_samples = TABLE_OF(bool), .new_parts = TABLE_OF(bool)};

    grow_tree(&addition);
    choose_threshold(&addition);
    if (message->n_mappings && !ledger->samples.n_entries)
        copy_mapping(ledger->builder, profile, message->mappings[0]);
    for (size_t i = 0; i < message->n_comments && !ledger->is_cumulative; i++)
        builder_comment(ledger->builder, profile_text(profile, message->comments[i]));
    for (size_t i = 0; i < message->n_samples; i++)
        places[i] = find_place(&addition, &entries[i]);
    for (size_t i = 0; i < message->n_samples; i++)
        copy_sample(&addition, &entries[i], places[i]);
    ledger->size_bytes += addition.n_bytes;
    table_add_all(&ledger->parts, &addition.new_parts);
    table_clear(&addition.new_samples, NULL);
    table_clear(&addition.new_parts, NULL);
}

size_t ledger_size_bytes(const Ledger *ledger) {
    return ledger->size_bytes;
}

Profile *ledger_profile(Ledger *ledger, int64_t time_ns, int64_t duration_ns) {
    return builder_profile(ledger->builder, time_ns, duration_ns);
}
