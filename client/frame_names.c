#include "frame_names.h"

typedef struct {
    const char *name;
    Tier tier;
} Module;

typedef struct {
    FrameNames *names;
    const Profile *profile;
    GHashTable *numbers;   /* by name, plus one */
    uint32_t *by_function; /* the same by id, since a function has many locations */
} Naming;

static uint32_t number_name(Naming *naming, const char *name, const char *module) {
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(naming->numbers, name));

    if (!number) {
        FrameName entry = {g_string_chunk_insert(naming->names->texts, name), module};

        number = g_array_append_val(naming->names->names, entry)->len;
        g_hash_table_insert(naming->numbers, (char *)entry.name, GUINT_TO_POINTER(number));
    }
    return number;
}

static uint32_t number_line(Naming *naming, uint64_t function_id, int64_t line, const char *module) {
    const Profile *profile = naming->profile;
    const Pprof__Function *function = profile->message->functions[function_id - 1];
    const char *name = profile_text(profile, function->name ? function->name : function->system_name);
    uint32_t *known = &naming->by_function[function_id];

    if (!line)
        return *known ? *known : (*known = number_name(naming, *name ? name : "[unknown]", module));
    g_autofree char *with_line =
        g_strdup_printf("%s (%s:%" G_GINT64_FORMAT ")", name, basename(profile_text(profile, function->file)), line);
    return number_name(naming, with_line, module);
}

static void add_frame(FrameNames *names, uint32_t number, const char *module) {
    FrameName *entry = &g_array_index(names->names, FrameName, --number);

    if (entry->module != module && !g_str_equal(entry->module, module))
        entry->module = "";
    g_array_append_val(names->numbers, number);
}

static void add_location(Naming *naming, const Pprof__Location *location, const char *module, bool by_line) {
    for (size_t i = 0; i < location->n_lines; i++) {
        const Pprof__Line *line = location->lines[i];

        add_frame(naming->names, number_line(naming, line->function, by_line ? line->number : 0, module), module);
    }
    if (!location->n_lines) {
        uint64_t offset = profile_offset(naming->profile, location);
        g_autofree char *name = g_strdup_printf("%s%s0x%" G_GINT64_MODIFIER "x", module, *module ? "+" : "", offset);

        add_frame(naming->names, number_name(naming, name, module), module);
    }
}

FrameNames *frame_names_new(const Profile *profile, bool by_line) {
    const Pprof__Profile *message = profile->message;
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree uint32_t *by_function = g_new0(uint32_t, message->n_functions + 1);
    g_autofree Module *modules = g_new0(Module, message->n_mappings + 1); /* by id */
    size_t n_locations = message->n_locations;
    FrameNames *names = g_new(FrameNames, 1);
    Naming naming = {names, profile, numbers, by_function};

    *names =
        (FrameNames){g_array_new(FALSE, FALSE, sizeof(FrameName)), g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                     g_new0(uint32_t, n_locations + 1), g_new(uint8_t, n_locations + 1), g_string_chunk_new(1 << 16)};
    for (size_t i = 0; i < n_locations; i++) {
        const Pprof__Location *location = message->locations[i];
        Module *module = &modules[location->mapping];

        if (!module->name)
            *module = (Module){basename(profile_module(profile, location)),
                               tier_of_module(profile_module(profile, location))};
        add_location(&naming, location, module->name, by_line);
        names->tiers[i] = module->tier;
        names->starts[i + 1] = names->numbers->len;
    }
    return names;
}

void frame_names_free(FrameNames *names) {
    if (!names)
        return;
    g_array_unref(names->names);
    g_array_unref(names->numbers);
    g_string_chunk_free(names->texts);
    g_free(names->starts);
    g_free(names->tiers);
    g_free(names);
}

static size_t count_frames(const FrameNames *names, const Pprof__Sample *sample) {
    size_t depth = 0;

    for (size_t i = 0; i < sample->n_locations; i++)
        depth += names->starts[sample->locations[i]] - names->starts[sample->locations[i] - 1];
    return depth;
}

void frame_names_stack(const FrameNames *names, const Pprof__Sample *sample, GArray *stack) {
    uint32_t *next = (uint32_t *)g_array_set_size(stack, count_frames(names, sample))->data;

    for (size_t i = 0; i < sample->n_locations; i++)
        for (uint32_t at = names->starts[sample->locations[i] - 1]; at < names->starts[sample->locations[i]]; at++)
            *next++ = g_array_index(names->numbers, uint32_t, at);
}

void frame_names_kinds(const FrameNames *names, const Pprof__Sample *sample, GArray *kinds) {
    char *next = g_array_set_size(kinds, count_frames(names, sample))->data;

    for (const uint64_t *id = sample->locations; id < sample->locations + sample->n_locations; id++)
        for (uint32_t n_left = names->starts[*id] - names->starts[*id - 1]; n_left--;)
            *next++ = (char)(n_left ? KIND_OF_INLINED : names->tiers[*id - 1]);
}
