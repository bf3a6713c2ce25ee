#include "parameters.h"

#include "clock.h"
#include "message.h"

enum {
    N_SELECTORS = 6,
    MAX_SECONDS = 600,
};

static const char *const NAMES[] = {"pid",  "tid",     "comm",  "unit",  "container", "cgroup",
                                    "kind", "seconds", "since", "until", "fit",       NULL};

typedef struct {
    const char *const *own_names;
    const char *stranger;
} Check;

static enum MHD_Result find_stranger(void *context, enum MHD_ValueKind kind, const char *name, const char *value) {
    Check *check = context;

    if (!g_strv_contains(NAMES, name) && !g_strv_contains(check->own_names, name))
        check->stranger = name;
    return MHD_YES;
}

static int read_all(const Request *request, const char *const *own_names, Parameters *parameters) {
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autofree char *known = g_strjoinv(", ", (char **)NAMES);
    Check check = {own_names};

    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, find_stranger, &check);
    if (check.stranger)
        return message_usage("there is no parameter '%s' (there are %s)", check.stranger, known);
    g_ptr_array_add(arguments, g_strdup("serve"));
    /* Of a parameter that is repeated, as collectors do with `seconds`, one value counts. */
    for (int i = 0; NAMES[i]; i++) {
        const char *value = http_parameter(request, NAMES[i]);

        if (value && g_str_equal(NAMES[i], "fit") && !(parameters->is_whole = g_str_equal(value, "0")) &&
            !g_str_equal(value, "1"))
            return message_usage("fit must be 0 or 1, not '%s'", value);
        if (value && !g_str_equal(NAMES[i], "fit"))
            g_ptr_array_add(arguments, g_strdup_printf("--%s=%s", NAMES[i], value));
        if (value && i < N_SELECTORS)
            g_string_append_printf(key, "%d %zu %s", i, strlen(value), value);
    }
    parameters->key = g_strdup(key->str);
    int r = question_parse((char **)arguments->pdata, "", ASKS_WHOSE | ASKS_PAST | ASKS_PROFILE, NULL,
                           &parameters->question);
    if (r >= 0 && parameters->question.duration_ns > MAX_SECONDS * (int64_t)NS_PER_SECOND)
        return message_usage("seconds can be %d at most (for longer, use since and until)", MAX_SECONDS);
    return r;
}

int parameters_read(const Request *request, const char *const *own_names, Parameters *parameters, Reply *ret_refusal) {
    g_autofree char *message = NULL;

    message_divert(&message);
    int r = read_all(request, own_names, parameters);
    message_divert(NULL);
    if (r < 0) {
        g_autoptr(GString) plain = g_string_new(message);

        g_string_replace(plain, "--", "", 0);
        *ret_refusal = http_refuse(MHD_HTTP_BAD_REQUEST, "%s", plain->str);
    }
    return r;
}

void parameters_clear(Parameters *parameters) {
    question_clear(&parameters->question);
    g_free(parameters->key);
}
