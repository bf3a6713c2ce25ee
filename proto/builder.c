#include "builder.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "table.h"

enum {
    MAPPING_BITS = 36, /* no file is larger, and the starts that are left make collisions rare */
    START_BITS = 26,
};

struct Builder {
    Profile *profile;
    GPtrArray *strings, *mappings, *functions, *locations, *samples;
    GArray *comments;
    GHashTable *string_indexes;
    Table mapping_ids;  /* by start */
    Table function_ids; /* by a hash of the three strings */
    Table location_ids; /* by address */
    Table labels;       /* by a hash of their fields */
    Table sample_ids;   /* by a hash of the locations and labels */
};

#define KEEP(builder, value) ((typeof(value) *)arena_copy(&(builder)->profile->arena, &(value), sizeof(value)))

static int64_t intern(Builder *builder, const char *text) {
    void *index;

    if (g_hash_table_lookup_extended(builder->string_indexes, text, NULL, &index))
        return GPOINTER_TO_INT(index);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    char *copy = arena_copy_string(&builder->profile->arena, valid);
    g_ptr_array_add(builder->strings, copy);
    g_hash_table_insert(builder->string_indexes,
                        g_str_equal(valid, text) ? copy : arena_copy_string(&builder->profile->arena, text),
                        GINT_TO_POINTER(builder->strings->len - 1));
    return builder->strings->len - 1;
}

static Pprof__ValueType *value_type(Builder *builder, Measure measure) {
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

    type.type = intern(builder, measure.type);
    type.unit = intern(builder, measure.unit);
    return KEEP(builder, type);
}

Builder *builder_new(const Kind *kind, int64_t period) {
    Builder *builder = g_new(Builder, 1);
    Pprof__Profile message = PPROF__PROFILE__INIT;

    *builder = (Builder){
        .profile = g_new0(Profile, 1),
        .strings = g_ptr_array_new(),
        .mappings = g_ptr_array_new(),
        .functions = g_ptr_array_new(),
        .locations = g_ptr_array_new(),
        .samples = g_ptr_array_new(),
        .comments = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .string_indexes = g_hash_table_new(g_str_hash, g_str_equal),
        .mapping_ids = TABLE_OF(uint64_t),
        .function_ids = TABLE_OF(uint64_t),
        .location_ids = TABLE_OF(uint64_t),
        .labels = TABLE_OF(Pprof__Label *),
        .sample_ids = TABLE_OF(uint64_t),
    };
    intern(builder, "");
    Pprof__ValueType *types[] = {value_type(builder, kind->count),
                                 kind->weight.type ? value_type(builder, kind->weight) : NULL};
    message.sample_types = *KEEP(builder, types);
    message.n_sample_types = kind->weight.type ? 2 : 1;
    message.period_type = value_type(builder, kind->period);
    message.period = period;
    builder->profile->message = KEEP(builder, message);
    return builder;
}

static void *move_array(Builder *builder, GPtrArray *array, size_t *ret_length) {
    void *copy = arena_copy(&builder->profile->arena, array->pdata, array->len * sizeof(void *));

    *ret_length = array->len;
    g_ptr_array_unref(array);
    return copy;
}

Profile *builder_finish(Builder *builder, int64_t time_ns, int64_t duration_ns) {
    Profile *profile = builder->profile;
    Pprof__Profile *message = profile->message;

    message->time_nanos = time_ns;
    message->duration_nanos = duration_ns;
    message->strings = move_array(builder, builder->strings, &message->n_strings);
    message->mappings = move_array(builder, builder->mappings, &message->n_mappings);
    message->functions = move_array(builder, builder->functions, &message->n_functions);
    message->locations = move_array(builder, builder->locations, &message->n_locations);
    message->samples = move_array(builder, builder->samples, &message->n_samples);
    message->n_comments = builder->comments->len;
    message->comments = arena_copy(&profile->arena, builder->comments->data, message->n_comments * sizeof(int64_t));
    g_array_unref(builder->comments);
    g_hash_table_unref(builder->string_indexes);
    table_clear(&builder->mapping_ids, NULL);
    table_clear(&builder->function_ids, NULL);
    table_clear(&builder->location_ids, NULL);
    table_clear(&builder->labels, NULL);
    table_clear(&builder->sample_ids, NULL);
    g_free(builder);
    return profile;
}

void builder_comment(Builder *builder, const char *text) {
    int64_t index = intern(builder, text);

    g_array_append_val(builder->comments, index);
}

static uint64_t hash_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

uint64_t builder_mapping(Builder *builder, const char *file, const char *build_id) {
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;

    mapping.file = intern(builder, file);
    mapping.build_id = intern(builder, build_id);
    mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlined = true;
    for (uint64_t hash = hash_text(file, hash_text(build_id, 0));; hash++) {
        mapping.start = (hash % (1 << START_BITS) + 1) << MAPPING_BITS;
        uint64_t *id = table_add(&builder->mapping_ids, mapping.start);

        if (!*id) {
            mapping.id = *id = builder->mappings->len + 1;
            mapping.limit = mapping.start + (1ULL << MAPPING_BITS);
            g_ptr_array_add(builder->mappings, KEEP(builder, mapping));
        }
        const Pprof__Mapping *found = builder->mappings->pdata[*id - 1];
        if (found->file == mapping.file && found->build_id == mapping.build_id)
            return *id;
    }
}

uint64_t builder_function(Builder *builder, const char *name, const char *system_name, const char *file) {
    Pprof__Function function = PPROF__FUNCTION__INIT;

    function.name = intern(builder, name);
    /* Where the two are equal, pprof takes the name for a mangled one and cuts out what looks like arguments. */
    function.system_name = g_str_equal(name, system_name) ? 0 : intern(builder, system_name);
    function.file = intern(builder, file);
    int64_t key[] = {function.name, function.system_name, function.file};
    uint64_t *id = table_add(&builder->function_ids, XXH3_64bits(key, sizeof key));
    if (!*id) {
        function.id = *id = builder->functions->len + 1;
        g_ptr_array_add(builder->functions, KEEP(builder, function));
    }
    return *id;
}

static uint64_t hash_lines(const Builder *builder, const BuilderLine *lines, size_t n_lines) {
    uint64_t hash = 0;

    for (const BuilderLine *line = lines; line < lines + n_lines; line++) {
        const Pprof__Function *function = builder->functions->pdata[line->function - 1];

        hash = hash_text(builder->strings->pdata[function->name], hash + line->number);
        hash = hash_text(builder->strings->pdata[function->system_name], hash);
    }
    return hash;
}

static bool has_lines(const Pprof__Location *location, const BuilderLine *lines, size_t n_lines) {
    for (size_t i = 0; i < n_lines && location->n_lines == n_lines; i++)
        if (location->lines[i]->function != lines[i].function || location->lines[i]->number != lines[i].number)
            return false;
    return location->n_lines == n_lines;
}

static uint64_t add_location(Builder *builder, uint64_t mapping, uint64_t address, const BuilderLine *lines,
                             size_t n_lines) {
    Pprof__Location location = PPROF__LOCATION__INIT;

    location.id = builder->locations->len + 1;
    location.mapping = mapping;
    location.address = address;
    location.n_lines = n_lines;
    location.lines = arena_allocate(&builder->profile->arena, n_lines * sizeof(Pprof__Line *));
    for (size_t i = 0; i < n_lines; i++) {
        Pprof__Line line = PPROF__LINE__INIT;

        line.function = lines[i].function;
        line.number = lines[i].number;
        location.lines[i] = KEEP(builder, line);
    }
    g_ptr_array_add(builder->locations, KEEP(builder, location));
    return location.id;
}

uint64_t builder_location(Builder *builder, uint64_t mapping, int64_t offset, const BuilderLine *lines,
                          size_t n_lines) {
    uint64_t start = ((const Pprof__Mapping *)builder->mappings->pdata[mapping - 1])->start;

    for (uint64_t place = offset >= 0 ? (uint64_t)offset : hash_lines(builder, lines, n_lines);; place++) {
        uint64_t address = start + place % (1ULL << MAPPING_BITS);
        uint64_t *id = table_add(&builder->location_ids, address);

        if (!*id)
            *id = add_location(builder, mapping, address, lines, n_lines);
        if (has_lines(builder->locations->pdata[*id - 1], lines, n_lines))
            return *id;
    }
}

Pprof__Label *builder_label(Builder *builder, const char *key, const char *text, int64_t number) {
    Pprof__Label label = PPROF__LABEL__INIT;

    label.key = intern(builder, key);
    label.text = text ? intern(builder, text) : 0;
    label.number = number;
    int64_t identity[] = {label.key, label.text, number};
    Pprof__Label **kept = table_add(&builder->labels, XXH3_64bits(identity, sizeof identity));
    if (!*kept)
        *kept = KEEP(builder, label);
    return *kept;
}

void builder_sample(Builder *builder, const uint64_t *locations, size_t n_locations, Pprof__Label *const *labels,
                    size_t n_labels, int64_t count, int64_t weight) {
    Arena *arena = &builder->profile->arena;
    size_t locations_bytes = n_locations * sizeof *locations;
    size_t labels_bytes = n_labels * sizeof(Pprof__Label *);
    uint64_t hash = XXH3_64bits_withSeed(locations, locations_bytes, XXH3_64bits(labels, labels_bytes));
    uint64_t *id = table_add(&builder->sample_ids, hash);

    if (!*id) {
        Pprof__Sample sample = PPROF__SAMPLE__INIT;
        int64_t values[2] = {0};

        sample.n_locations = n_locations;
        sample.locations = arena_copy(arena, locations, locations_bytes);
        sample.n_labels = n_labels;
        sample.labels = arena_copy(arena, labels, labels_bytes);
        sample.n_values = builder->profile->message->n_sample_types;
        sample.values = *KEEP(builder, values);
        g_ptr_array_add(builder->samples, KEEP(builder, sample));
        *id = builder->samples->len;
    }
    int64_t *values = ((Pprof__Sample *)builder->samples->pdata[*id - 1])->values;
    values[0] += count;
    values[1] += weight;
}
