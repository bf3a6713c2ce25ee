#include "profile.h"

#include <errno.h>

#include "table.h"

void profile_free(Profile *profile) {
    if (!profile)
        return;
    arena_clear(&profile->arena);
    g_free(profile);
}

/* Checks a message that came from anywhere, and renumbers it. */
typedef struct {
    Pprof__Profile *message;
    Table mappings, locations, functions; /* from an id that is out of order to its new one */
    const char *fault;
} Checker;

static void check_text(Checker *checker, int64_t index) {
    if (index < 0 || (size_t)index >= checker->message->n_strings)
        checker->fault = "it refers to a string that it does not have";
}

static void number(Checker *checker, Table *moved, uint64_t *id, size_t index) {
    if (*id == 0 || *id == UINT64_MAX)
        checker->fault = "it has an entry with no id";
    else if (*id != index + 1)
        *(uint64_t *)table_add(moved, *id) = index + 1;
    *id = index + 1;
}

static void resolve(Checker *checker, const Table *moved, uint64_t *id, size_t n_entries) {
    const uint64_t *new_id = table_find(moved, *id);

    if (new_id)
        *id = *new_id;
    else if (*id == 0 || *id > n_entries)
        checker->fault = "it refers to a location, function or mapping that it does not have";
}

static void check_header(Checker *checker) {
    const Pprof__Profile *message = checker->message;

    if (!message->n_sample_types || !message->n_strings || *message->strings[0])
        checker->fault = "it has no sample types or no table of strings";
    for (size_t i = 0; i <= message->n_sample_types; i++) {
        const Pprof__ValueType *type = i < message->n_sample_types ? message->sample_types[i] : message->period_type;

        check_text(checker, type ? type->type : 0);
        check_text(checker, type ? type->unit : 0);
    }
    for (size_t i = 0; i < message->n_comments; i++)
        check_text(checker, message->comments[i]);
    check_text(checker, message->default_sample_type);
}

static void check_code(Checker *checker) {
    Pprof__Profile *message = checker->message;

    for (size_t i = 0; i < message->n_mappings; i++) {
        number(checker, &checker->mappings, &message->mappings[i]->id, i);
        check_text(checker, message->mappings[i]->file);
        check_text(checker, message->mappings[i]->build_id);
    }
    for (size_t i = 0; i < message->n_functions; i++) {
        number(checker, &checker->functions, &message->functions[i]->id, i);
        check_text(checker, message->functions[i]->name);
        check_text(checker, message->functions[i]->system_name);
        check_text(checker, message->functions[i]->file);
    }
    for (size_t i = 0; i < message->n_locations; i++) {
        Pprof__Location *location = message->locations[i];

        number(checker, &checker->locations, &location->id, i);
        if (location->mapping)
            resolve(checker, &checker->mappings, &location->mapping, message->n_mappings);
        for (size_t line = 0; line < location->n_lines; line++)
            resolve(checker, &checker->functions, &location->lines[line]->function, message->n_functions);
    }
}

static void check_samples(Checker *checker) {
    Pprof__Profile *message = checker->message;
    uint64_t magnitude = 0;

    for (size_t i = 0; i < message->n_samples; i++) {
        Pprof__Sample *sample = message->samples[i];

        if (sample->n_values != message->n_sample_types)
            checker->fault = "a sample has the wrong number of values";
        for (size_t value = 0; value < sample->n_values; value++) {
            magnitude += sample->values[value] < 0 ? -(uint64_t)sample->values[value] : (uint64_t)sample->values[value];
            if (magnitude > INT64_MAX)
                checker->fault = "its values are too large to add up";
        }
        for (size_t depth = 0; depth < sample->n_locations; depth++)
            resolve(checker, &checker->locations, &sample->locations[depth], message->n_locations);
        for (size_t label = 0; label < sample->n_labels; label++) {
            check_text(checker, sample->labels[label]->key);
            check_text(checker, sample->labels[label]->text);
        }
    }
}

/* protobuf-c takes the number 0 if it is padded, and writes it back in a form that no reader takes. */
static bool has_field_zero(const ProtobufCMessage *message) { // NOLINT(misc-no-recursion)
    const ProtobufCMessageDescriptor *type = message->descriptor;

    for (unsigned i = 0; i < message->n_unknown_fields; i++)
        if (!message->unknown_fields[i].tag)
            return true;
    for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields; field++) {
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
        ProtobufCMessage **parts = is_list ? G_STRUCT_MEMBER(ProtobufCMessage **, message, field->offset)
                                           : G_STRUCT_MEMBER_P(message, field->offset);
        size_t n_parts = is_list ? G_STRUCT_MEMBER(size_t, message, field->quantifier_offset) : *parts != NULL;
        for (size_t i = 0; i < n_parts; i++)
            if (has_field_zero(parts[i]))
                return true;
    }
    return false;
}

static const char *find_fault(Pprof__Profile *message) {
    Checker checker = {message, TABLE_OF(uint64_t), TABLE_OF(uint64_t), TABLE_OF(uint64_t), NULL};

    check_code(&checker);
    check_samples(&checker);
    check_header(&checker);
    table_clear(&checker.mappings, NULL);
    table_clear(&checker.locations, NULL);
    table_clear(&checker.functions, NULL);
    return checker.fault;
}

static void *allocate(void *arena, size_t size) {
    return arena_allocate(arena, size);
}

static void free_nothing(void *arena, void *memory) {
}

int profile_decode(const uint8_t *bytes, size_t size, Profile **ret, const char **ret_fault) {
    g_autoptr(Profile) profile = g_new0(Profile, 1);
    ProtobufCAllocator allocator = {allocate, free_nothing, &profile->arena};
    Pprof__Profile *message = pprof__profile__unpack(&allocator, size, bytes);

    *ret_fault =
        message && !has_field_zero(&message->base) ? find_fault(message) : "it is cut short, or in another format";
    if (*ret_fault)
        return -EBADMSG;
    for (size_t i = 0; i < message->n_strings; i++) {
        if (g_utf8_validate(message->strings[i], -1, NULL))
            continue;
        g_autofree char *valid = g_utf8_make_valid(message->strings[i], -1);
        message->strings[i] = arena_copy_string(&profile->arena, valid);
    }
    profile->message = message;
    *ret = g_steal_pointer(&profile);
    return 0;
}

GBytes *profile_encode(const Profile *profile) {
    uint8_t *bytes = g_malloc(pprof__profile__get_packed_size(profile->message));

    return g_bytes_new_take(bytes, pprof__profile__pack(profile->message, bytes));
}

const Pprof__Label *profile_label(const Profile *profile, const Pprof__Sample *sample, const char *key) {
    for (size_t i = 0; i < sample->n_labels; i++)
        if (g_str_equal(profile_text(profile, sample->labels[i]->key), key))
            return sample->labels[i];
    return NULL;
}

int64_t profile_label_number(const Profile *profile, const Pprof__Sample *sample, const char *key) {
    const Pprof__Label *label = profile_label(profile, sample, key);

    return label ? label->number : 0;
}

const char *profile_label_text(const Profile *profile, const Pprof__Sample *sample, const char *key) {
    const Pprof__Label *label = profile_label(profile, sample, key);

    return profile_text(profile, label ? label->text : 0);
}

const char *profile_module(const Profile *profile, const Pprof__Location *location) {
    return profile_text(profile, location->mapping ? profile->message->mappings[location->mapping - 1]->file : 0);
}

uint64_t profile_offset(const Profile *profile, const Pprof__Location *location) {
    const Pprof__Mapping *mapping = location->mapping ? profile->message->mappings[location->mapping - 1] : NULL;

    return mapping ? location->address - mapping->start + mapping->offset : location->address;
}

int64_t profile_sum(const Profile *profile, int value_index) {
    int64_t sum = 0;

    for (size_t i = 0; i < profile->message->n_samples + profile->n_sieved; i++)
        sum += profile->message->samples[i]->values[value_index];
    return sum;
}

int profile_find_type(const Profile *profile, const char *type) {
    for (size_t i = 0; i < profile->message->n_sample_types; i++)
        if (g_str_equal(profile_text(profile, profile->message->sample_types[i]->type), type))
            return (int)i;
    return -1;
}

int profile_default_type(const Profile *profile) {
    int64_t type = profile->message->default_sample_type;
    int index = type ? profile_find_type(profile, profile_text(profile, type)) : -1;

    return index >= 0 ? index : (int)profile->message->n_sample_types - 1;
}
