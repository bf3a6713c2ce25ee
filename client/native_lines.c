#include "native_lines.h"

#include "inspector.h"

/* The profile's strings and functions, while they grow. */
typedef struct {
    Profile *profile;
    GPtrArray *strings;
    GPtrArray *functions;
    GHashTable *string_indexes;
    GHashTable *function_ids;
} Growth;

static int64_t intern(Growth *growth, const char *text) {
    int64_t index = GPOINTER_TO_SIZE(g_hash_table_lookup(growth->string_indexes, text));

    if (index || !*text)
        return index;
    char *copy = arena_copy_string(&growth->profile->arena, text);
    g_hash_table_insert(growth->string_indexes, copy, GSIZE_TO_POINTER(growth->strings->len));
    g_ptr_array_add(growth->strings, copy);
    return growth->strings->len - 1;
}

static uint64_t add_function(Growth *growth, int64_t name, int64_t system_name, int64_t file) {
    g_autofree char *key = g_strdup_printf("%lx %lx %lx", name, system_name, file);
    Pprof__Function function = PPROF__FUNCTION__INIT;

    if ((function.id = GPOINTER_TO_SIZE(g_hash_table_lookup(growth->function_ids, key))))
        return function.id;
    function.id = growth->functions->len + 1;
    function.name = name;
    function.system_name = system_name;
    function.file = file;
    g_ptr_array_add(growth->functions, arena_copy(&growth->profile->arena, &function, sizeof function));
    g_hash_table_insert(growth->function_ids, g_steal_pointer(&key), GSIZE_TO_POINTER(function.id));
    return function.id;
}

static const char *text_at(const json_t *line, size_t index) {
    const char *text = json_string_value(json_array_get(line, index));

    return text ? text : "";
}

/* The outermost function keeps its name, which is that in every other report. */
static void set_lines(Growth *growth, Pprof__Location *location, const json_t *lines) {
    const Pprof__Function *outer =
        location->n_lines ? growth->functions->pdata[location->lines[0]->function - 1] : NULL;
    Arena *arena = &growth->profile->arena;

    location->n_lines = json_array_size(lines);
    location->lines = arena_allocate(arena, location->n_lines * sizeof(Pprof__Line *));
    for (size_t i = 0; i < location->n_lines; i++) {
        const json_t *found = json_array_get(lines, i);
        bool keeps_name = outer && i == location->n_lines - 1;
        Pprof__Line line = PPROF__LINE__INIT;
        line.function = add_function(growth, keeps_name ? outer->name : intern(growth, text_at(found, 0)),
                                     keeps_name ? outer->system_name : 0, intern(growth, text_at(found, 1)));
        line.number = json_integer_value(json_array_get(found, 2));
        location->lines[i] = arena_copy(arena, &line, sizeof line);
    }
}

static void resolve(Growth *growth, const Pprof__Mapping *mapping, const GPtrArray *locations, json_t *pids) {
    g_autofree char *subject = g_strconcat("the lines of ", profile_text(growth->profile, mapping->file), NULL);
    json_t *question = inspector_about_file(growth->profile, mapping, pids);

    for (guint i = 0; i < locations->len; i++)
        json_array_append_new(json_object_get(question, "offsets"),
                              json_integer((json_int_t)profile_offset(growth->profile, locations->pdata[i])));
    g_autoptr(json_t) answer = inspector_ask(question, subject);
    for (guint i = 0; i < locations->len; i++) {
        const json_t *lines = json_array_get(json_object_get(answer, "lines"), i);
        if (json_array_size(lines))
            set_lines(growth, locations->pdata[i], lines);
    }
}

/* Of arrays of locations, by their mapping's id. */
static GPtrArray *list_unresolved(const Profile *profile) {
    const Pprof__Profile *message = profile->message;
    GPtrArray *by_mapping = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autofree bool *is_listed = g_new0(bool, message->n_locations + 1);

    for (size_t i = 0; i <= message->n_mappings; i++)
        g_ptr_array_add(by_mapping, g_ptr_array_new());
    for (Pprof__Sample **sample = message->samples; sample < message->samples + message->n_samples; sample++) {
        for (const uint64_t *id = (*sample)->locations; id < (*sample)->locations + (*sample)->n_locations; id++) {
            Pprof__Location *location = message->locations[*id - 1];
            if (!is_listed[*id] && (!location->n_lines || (location->n_lines == 1 && !location->lines[0]->number)))
                g_ptr_array_add(by_mapping->pdata[location->mapping], location);
            is_listed[*id] = true;
        }
    }
    return by_mapping;
}

static GPtrArray *copy_list(void *items, size_t count) {
    GPtrArray *list = g_ptr_array_sized_new(count);

    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(list, ((void **)items)[i]);
    return list;
}

void native_lines_add(Profile *profile) {
    Pprof__Profile *message = profile->message;
    g_autoptr(GPtrArray) strings = copy_list(message->strings, message->n_strings);
    g_autoptr(GPtrArray) functions = copy_list(message->functions, message->n_functions);
    g_autoptr(GHashTable) string_indexes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) function_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) unresolved = list_unresolved(profile);
    g_autoptr(json_t) pids = inspector_list_pids(profile);
    Growth growth = {profile, strings, functions, string_indexes, function_ids};

    for (size_t id = 1; id <= message->n_mappings; id++) {
        const Pprof__Mapping *mapping = message->mappings[id - 1];
        if (((GPtrArray *)unresolved->pdata[id])->len && *profile_text(profile, mapping->file) == '/' &&
            mapping->build_id)
            resolve(&growth, mapping, unresolved->pdata[id], json_array_get(pids, id));
    }
    message->strings =
        arena_copy(&profile->arena, strings->pdata, (message->n_strings = strings->len) * sizeof(void *));
    if (functions->len)
        message->functions =
            arena_copy(&profile->arena, functions->pdata, (message->n_functions = functions->len) * sizeof(void *));
}
