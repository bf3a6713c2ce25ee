#include "builder.h"

#include <math.h>

#include "table.h"
#include "text_hash.h"

enum {
    MAPPING_BITS = 36, /* no file is larger, and the starts that are left make collisions rare */
    START_BITS = 26,
    MAX_ENTRIES = 3 << 18, /* of the stacks, labels and samples together */
    MAX_LOCATIONS = 3 << 18,
    MAX_WAITING_BYTES = 8 << 20,
};

/* The numbers of a profile's repeated fields. Their entries may come in any order, among each other. */
typedef enum {
    FIELD_SAMPLE = 2,
    FIELD_MAPPING,
    FIELD_LOCATION,
    FIELD_FUNCTION,
    FIELD_STRING,
} FieldNumber;

typedef struct {
    uint32_t caller;
    uint32_t location;
    uint32_t first_sample; /* most stacks have only one, which then needs no look-up */
    uint32_t first_callee; /* likewise */
} StackEntry;

typedef struct {
    uint32_t others;
    Pprof__Label label;
} LabelEntry;

typedef struct {
    uint32_t stack;
    uint32_t labels;
    double count;
    int64_t weight;
} SampleEntry;

typedef struct {
    Pprof__Mapping message;
    uint64_t identity;
    uint64_t n_votes;
} MappingEntry;

typedef struct {
    uint32_t id;
    uint32_t check; /* of its lines */
} LocationSlot;

struct Builder {
    const Kind *kind;
    int64_t period;
    uint64_t seed; /* things are known by their hashes, which nobody must be able to make collide */
    GByteArray *output;
    uint32_t n_strings, n_locations;
    uint32_t n_samples_taken; /* in parts, while the rest are still to come */
    bool has_samples;
    GArray *comments, *mappings, *function_hashes, *stacks, *labels, *samples;
    Table string_ids, mapping_ids, function_ids, location_ids, stack_ids, label_ids, sample_ids;
};

static uint8_t *begin_field(Builder *builder, FieldNumber field, size_t size) {
    uint8_t head[16] = {field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED};
    size_t length = 1;

    for (size_t rest = size; length == 1 || rest; rest >>= 7)
        head[length++] = (rest & 0x7f) | (rest > 0x7f) << 7;
    g_byte_array_set_size(builder->output, builder->output->len + length + size);
    return mempcpy(builder->output->data + builder->output->len - length - size, head, length);
}

static void write_message(Builder *builder, FieldNumber field, const ProtobufCMessage *message) {
    protobuf_c_message_pack(message, begin_field(builder, field, protobuf_c_message_get_packed_size(message)));
}

static int64_t intern(Builder *builder, const char *text) {
    uint32_t *id =
        *text || !builder->n_strings ? table_add(&builder->string_ids, text_hash(text, builder->seed)) : &(uint32_t){1};

    if (!*id) {
        g_autofree char *mended = g_str_is_ascii(text) ? NULL : g_utf8_make_valid(text, -1);
        const char *valid = mended ? mended : text;
        size_t length = strlen(valid);

        memcpy(begin_field(builder, FIELD_STRING, length), valid,
               length); // NOLINT(bugprone-not-null-terminated-result)
        *id = ++builder->n_strings;
    }
    return *id - 1;
}

Builder *builder_new(const Kind *kind, int64_t period) {
    Builder *builder = g_new(Builder, 1);

    *builder = (Builder){
        .kind = kind,
        .period = period,
        .seed = (uint64_t)g_random_int() << 32 | g_random_int(),
        .output = g_byte_array_new(),
        .comments = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .mappings = g_array_new(FALSE, FALSE, sizeof(MappingEntry)),
        .function_hashes = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .stacks = g_array_new(FALSE, FALSE, sizeof(StackEntry)),
        .labels = g_array_new(FALSE, FALSE, sizeof(LabelEntry)),
        .samples = g_array_new(FALSE, FALSE, sizeof(SampleEntry)),
        .location_ids = TABLE_OF(LocationSlot),
    };
    builder->string_ids = builder->mapping_ids = builder->function_ids = builder->stack_ids = builder->label_ids =
        builder->sample_ids = TABLE_OF(uint32_t);
    intern(builder, "");
    return builder;
}

static void forget_samples(Builder *builder) {
    builder->n_samples_taken = 0;
    g_array_set_size(builder->stacks, 0);
    g_array_set_size(builder->labels, 0);
    g_array_set_size(builder->samples, 0);
    table_clear(&builder->stack_ids, NULL);
    table_clear(&builder->label_ids, NULL);
    table_clear(&builder->sample_ids, NULL);
}

static void forget_code(Builder *builder) {
    table_clear(&builder->string_ids, NULL);
    table_clear(&builder->function_ids, NULL);
    table_clear(&builder->location_ids, NULL);
}

void builder_free(Builder *builder) {
    if (!builder)
        return;
    GArray *arrays[] = {builder->comments, builder->mappings, builder->function_hashes,
                        builder->stacks,   builder->labels,   builder->samples};

    forget_samples(builder);
    forget_code(builder);
    table_clear(&builder->mapping_ids, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_byte_array_unref(builder->output);
    g_free(builder);
}

void builder_comment(Builder *builder, const char *text) {
    int64_t index = intern(builder, text);

    g_array_append_val(builder->comments, index);
}

uint32_t builder_mapping(Builder *builder, const char *file, const char *build_id) {
    MappingEntry entry = {PPROF__MAPPING__INIT, text_hash(file, text_hash(build_id, builder->seed))};
    Pprof__Mapping *mapping = &entry.message;

    for (uint64_t hash = text_hash(file, text_hash(build_id, 0));; hash++) {
        mapping->start = (hash % (1 << START_BITS) + 1) << MAPPING_BITS;
        uint32_t *id = table_add(&builder->mapping_ids, mapping->start);

        if (!*id) {
            mapping->id = *id = builder->mappings->len + 1;
            mapping->limit = mapping->start + (1ULL << MAPPING_BITS);
            mapping->file = intern(builder, file);
            mapping->build_id = intern(builder, build_id);
            mapping->has_functions = mapping->has_files = mapping->has_lines = mapping->has_inlined = true;
            g_array_append_val(builder->mappings, entry);
        }
        if (g_array_index(builder->mappings, MappingEntry, *id - 1).identity == entry.identity)
            return *id;
    }
}

void builder_vote(Builder *builder, uint32_t mapping, uint64_t weight) {
    g_array_index(builder->mappings, MappingEntry, mapping - 1).n_votes += weight;
}

uint32_t builder_function(Builder *builder, const char *name, const char *system_name, const char *file) {
    uint32_t *id =
        table_add(&builder->function_ids, text_hash(name, text_hash(system_name, text_hash(file, builder->seed))));
    Pprof__Function function = PPROF__FUNCTION__INIT;

    if (*id)
        return *id;
    g_array_append_vals(builder->function_hashes, &(uint64_t){text_hash(name, text_hash(system_name, 0))}, 1);
    function.id = *id = builder->function_hashes->len;
    function.name = intern(builder, name);
    /* Where the two are equal, pprof takes the name for a mangled one and cuts out what looks like arguments. */
    function.system_name = g_str_equal(name, system_name) ? 0 : intern(builder, system_name);
    function.file = intern(builder, file);
    write_message(builder, FIELD_FUNCTION, &function.base);
    return *id;
}

static uint32_t write_location(Builder *builder, uint32_t mapping, uint64_t address, const BuilderLine *lines,
                               size_t n_lines) {
    Pprof__Location location = PPROF__LOCATION__INIT;
    g_autofree Pprof__Line *messages = g_new(Pprof__Line, n_lines);
    g_autofree Pprof__Line **list = g_new(Pprof__Line *, n_lines);

    for (size_t i = 0; i < n_lines; i++) {
        pprof__line__init(list[i] = &messages[i]);
        messages[i].function = lines[i].function;
        messages[i].number = lines[i].number;
    }
    location.id = ++builder->n_locations;
    location.mapping = mapping;
    location.address = address;
    location.n_lines = n_lines;
    location.lines = list;
    write_message(builder, FIELD_LOCATION, &location.base);
    return location.id;
}

uint32_t builder_location(Builder *builder, uint32_t mapping, int64_t offset, const BuilderLine *lines,
                          size_t n_lines) {
    uint64_t start = g_array_index(builder->mappings, MappingEntry, mapping - 1).message.start;
    uint64_t hash = 0, check = builder->seed;

    for (const BuilderLine *line = lines; line < lines + n_lines; line++) {
        hash = table_mix(table_mix(hash, g_array_index(builder->function_hashes, uint64_t, line->function - 1)),
                         line->number);
        check = table_mix(table_mix(check, line->function), line->number);
    }
    for (uint64_t place = offset >= 0 ? (uint64_t)offset : hash;; place++) {
        uint64_t address = start + place % (1ULL << MAPPING_BITS);
        LocationSlot *slot = table_add(&builder->location_ids, address);

        if (!slot->id)
            *slot = (LocationSlot){write_location(builder, mapping, address, lines, n_lines), check};
        if (slot->check == (uint32_t)check)
            return slot->id;
    }
}

uint32_t builder_stack(Builder *builder, uint32_t caller, uint32_t location) {
    StackEntry *all = (StackEntry *)builder->stacks->data;
    uint32_t *id = caller ? &all[caller - 1].first_callee : NULL;

    if (!id || (*id && all[*id - 1].location != location))
        id = table_add(&builder->stack_ids, (uint64_t)caller << 32 | location);
    if (*id)
        return *id;
    *id = builder->stacks->len + 1;
    return g_array_append_vals(builder->stacks, &(StackEntry){caller, location}, 1)->len;
}

uint32_t builder_labels(Builder *builder, uint32_t others, const char *key, const char *text, int64_t number) {
    uint64_t hash = text_hash(key, table_mix(table_mix(builder->seed, others), number));
    uint32_t *id = table_add(&builder->label_ids, text ? text_hash(text, hash) : hash);
    LabelEntry entry = {others, PPROF__LABEL__INIT};

    if (*id)
        return *id;
    entry.label.key = intern(builder, key);
    entry.label.text = text ? intern(builder, text) : 0;
    entry.label.number = number;
    return *id = g_array_append_val(builder->labels, entry)->len;
}

void builder_sample(Builder *builder, uint32_t stack, uint32_t labels, double count, int64_t weight) {
    uint32_t *id = stack ? &g_array_index(builder->stacks, StackEntry, stack - 1).first_sample : NULL;

    if (!id || (*id && g_array_index(builder->samples, SampleEntry, *id - 1).labels != labels))
        id = table_add(&builder->sample_ids, (uint64_t)stack << 32 | labels);
    if (!*id)
        *id = g_array_append_vals(builder->samples, &(SampleEntry){stack, labels}, 1)->len;
    SampleEntry *sample = &g_array_index(builder->samples, SampleEntry, *id - 1);
    sample->count += count;
    sample->weight = profile_add(sample->weight, weight);
    builder->has_samples = true;
}

bool builder_has_samples(const Builder *builder) {
    return builder->has_samples;
}

/* Stops once the output has a size. Returns the index of the first sample that is left. */
static guint write_samples(Builder *builder, size_t max_bytes) {
    g_autofree uint64_t *locations = g_new(uint64_t, builder->stacks->len);
    g_autofree Pprof__Label **labels = g_new(Pprof__Label *, builder->labels->len);
    guint i = builder->n_samples_taken;

    for (; i < builder->samples->len && builder->output->len < max_bytes; i++) {
        const SampleEntry *entry = &g_array_index(builder->samples, SampleEntry, i);
        Pprof__Sample sample = PPROF__SAMPLE__INIT;

        for (uint32_t id = entry->stack; id; id = g_array_index(builder->stacks, StackEntry, id - 1).caller)
            locations[sample.n_locations++] = g_array_index(builder->stacks, StackEntry, id - 1).location;
        for (uint32_t id = entry->labels; id; id = g_array_index(builder->labels, LabelEntry, id - 1).others)
            labels[sample.n_labels++] = &g_array_index(builder->labels, LabelEntry, id - 1).label;
        sample.locations = locations;
        sample.labels = labels;
        sample.values = (int64_t[]){llround(entry->count), entry->weight};
        sample.n_values = builder->kind->weight.type ? 2 : 1;
        write_message(builder, FIELD_SAMPLE, &sample.base);
    }
    return i;
}

static GBytes *take_output(Builder *builder) {
    GBytes *bytes = g_byte_array_free_to_bytes(builder->output);

    builder->output = g_byte_array_new();
    return bytes;
}

GBytes *builder_take_part(Builder *builder, bool is_ending) {
    if (is_ending || builder->stacks->len + builder->labels->len + builder->samples->len > MAX_ENTRIES) {
        builder->n_samples_taken = write_samples(builder, MAX_WAITING_BYTES);
        if (builder->n_samples_taken == builder->samples->len)
            forget_samples(builder);
    }
    if (builder->output->len < MAX_WAITING_BYTES)
        return NULL;
    if (builder->location_ids.n_entries > MAX_LOCATIONS)
        forget_code(builder);
    return take_output(builder);
}

static void write_mappings(Builder *builder) {
    const MappingEntry *all = (const MappingEntry *)builder->mappings->data;
    guint first = 0;

    for (guint i = 0; i < builder->mappings->len; i++)
        if (all[i].n_votes > all[first].n_votes)
            first = i;
    for (guint i = 0; i < builder->mappings->len; i++)
        write_message(builder, FIELD_MAPPING, &all[i == 0 ? first : i == first ? 0 : i].message.base);
}

static Pprof__ValueType value_type(Builder *builder, Measure measure) {
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

    type.type = measure.type ? intern(builder, measure.type) : 0;
    type.unit = measure.type ? intern(builder, measure.unit) : 0;
    return type;
}

/* Returns the length of the output before it. */
static guint write_end(Builder *builder, int64_t time_ns, int64_t duration_ns) {
    const Kind *kind = builder->kind;
    Pprof__ValueType count = value_type(builder, kind->count), weight = value_type(builder, kind->weight),
                     period = value_type(builder, kind->period);
    Pprof__Profile rest = PPROF__PROFILE__INIT;
    guint length = builder->output->len;

    write_samples(builder, SIZE_MAX);
    write_mappings(builder);
    rest.sample_types = (Pprof__ValueType *[]){&count, &weight};
    rest.n_sample_types = kind->weight.type ? 2 : 1;
    rest.period_type = &period;
    rest.period = builder->period;
    rest.time_nanos = time_ns;
    rest.duration_nanos = duration_ns;
    rest.comments = (int64_t *)builder->comments->data;
    rest.n_comments = builder->comments->len;
    guint start = builder->output->len;
    g_byte_array_set_size(builder->output, start + pprof__profile__get_packed_size(&rest));
    pprof__profile__pack(&rest, builder->output->data + start);
    return length;
}

GBytes *builder_take_end(Builder *builder, int64_t time_ns, int64_t duration_ns) {
    write_end(builder, time_ns, duration_ns);
    return take_output(builder);
}

Profile *builder_profile(Builder *builder, int64_t time_ns, int64_t duration_ns) {
    guint length = write_end(builder, time_ns, duration_ns);
    Profile *profile = NULL;

    profile_decode(builder->output->data, builder->output->len, &profile, &(const char *){NULL});
    g_byte_array_set_size(builder->output, length);
    return profile;
}
