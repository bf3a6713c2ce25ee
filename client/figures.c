#include "figures.h"

#include "amount.h"

void figures_add_json(json_t *object, Wire__Figure *const *figures, size_t n_figures) {
    for (size_t i = 0; i < n_figures; i++)
        json_object_set_new(object, figures[i]->key, json_integer((json_int_t)figures[i]->value));
}

static char *format_value(const Wire__Figure *figure) {
    if (g_str_has_suffix(figure->key, "_hz"))
        return g_strdup_printf("%" G_GUINT64_FORMAT " Hz", figure->value);
    return amount_format((int64_t)figure->value, g_str_has_suffix(figure->key, "_ns")      ? "nanoseconds"
                                                 : g_str_has_suffix(figure->key, "_bytes") ? "bytes"
                                                                                           : "");
}

void figures_print(const char *title, Wire__Figure *const *figures, size_t n_figures, bool are_losses) {
    g_autoptr(json_t) rows = json_array();

    for (size_t i = 0; i < n_figures; i++) {
        g_autofree char *value = format_value(figures[i]);

        if ((bool)figures[i]->is_loss == are_losses)
            json_array_append_new(rows,
                                  json_pack("{so ss}", "meaning", sheet_text(figures[i]->meaning), "value", value));
    }
    sheet_print((Column[]){{"meaning", title}, {"value", "", ""}, {NULL}}, rows);
}
