#include "folded.h"

#include "frame_names.h"
#include "text.h"

static char *to_field(const char *name) {
    return g_strdelimit(text_harmless(name), ";", ':');
}

static int compare_texts(const void *a, const void *b, void *unused) {
    return strcmp(a, b);
}

static gboolean append_line(void *stack, void *weight, void *text) {
    if (*(int64_t *)weight)
        g_string_append_printf(text, "%s %" G_GINT64_FORMAT "\n", (char *)stack, *(int64_t *)weight);
    return FALSE;
}

GBytes *folded_encode(const Profile *profile, int value_index) {
    g_autoptr(FrameNames) names = frame_names_new(profile, false);
    g_autoptr(GPtrArray) fields = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GTree) weights = g_tree_new_full(compare_texts, NULL, g_free, g_free);
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < names->names->len; i++)
        g_ptr_array_add(fields, to_field(g_array_index(names->names, FrameName, i).name));
    for (size_t i = 0; i < profile->message->n_samples; i++) {
        const Pprof__Sample *sample = profile->message->samples[i];

        frame_names_stack(names, sample, stack);
        g_string_assign(text, stack->len ? "" : "[unknown]");
        for (guint depth = stack->len; depth-- > 0;)
            g_string_append(g_string_append(text, fields->pdata[g_array_index(stack, uint32_t, depth)]),
                            depth ? ";" : "");
        int64_t *weight = g_tree_lookup(weights, text->str);
        if (!weight) {
            weight = g_new0(int64_t, 1);
            g_tree_insert(weights, g_strdup(text->str), weight);
        }
        *weight = profile_add(*weight, sample->values[value_index]);
    }
    g_tree_foreach(weights, append_line, g_string_truncate(text, 0));
    return g_string_free_to_bytes(text);
}
