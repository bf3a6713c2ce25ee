#include "page.h"

#include "assets.h"
#include "message.h"
#include "views.h"

static const char *find_asset(const char *name) {
    const Asset *asset = ASSETS;

    while (!g_str_equal(asset->name, name))
        asset++;
    return asset->text;
}

/* With no `<`, nothing in it can end its element. */
static char *dump_for_script(const json_t *value) {
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
    g_auto(GStrv) parts = g_strsplit(text, "<", -1);

    return g_strjoinv("\\u003c", parts);
}

/* A module at a data: URL can import only by name. */
static char *map_modules(void) {
    g_autoptr(json_t) map = json_object();

    for (const Asset *asset = ASSETS; asset->name; asset++) {
        if (!g_str_has_suffix(asset->name, ".js"))
            continue;
        g_autoptr(GString) text = g_string_new(asset->text);
        g_string_replace(text, "from \"./", "from \"", 0);
        g_autofree char *base64 = g_base64_encode((const guchar *)text->str, text->len);
        json_object_set_new(sheet_member(map, "imports"), asset->name,
                            json_sprintf("data:text/javascript;base64,%s", base64));
    }
    return dump_for_script(map);
}

static GBytes *assemble(const json_t *data) {
    GString *page = g_string_new(find_asset("index.html"));
    g_autofree char *nonce = g_uuid_string_random(), *modules = map_modules(), *text = dump_for_script(data);

    g_string_replace(page, "@NONCE@", nonce, 0);
    g_string_replace(page, "@STYLE@", find_asset("style.css"), 1);
    g_string_replace(page, "@MODULES@", modules, 1);
    g_string_replace(page, "@DATA@", text, 1);
    return g_string_free_to_bytes(page);
}

GBytes *page_make(void) {
    return assemble(json_null());
}

GBytes *page_encode(const Profile *profile, int value_index) {
    Pprof__Profile message = *profile->message;
    Provider provider = {.saved = &(Profile){&message}, "Saved profile"};
    Question question = {.selection = WIRE__SELECTION__INIT};
    g_autoptr(json_t) data = json_object();
    g_autofree char *failure = NULL;
    char **holder = message_divert(&failure);

    message.default_sample_type = message.sample_types[value_index]->type;
    for (const View *view = VIEWS; view->name; view++) {
        json_t *answer;
        int r = view->make(&provider, &(ViewOrder){&question, .is_final = true}, &answer);
        json_object_set_new(data, view->name, r < 0 ? json_pack("{ss}", "error", failure) : answer);
    }
    message_divert(holder);
    return assemble(data);
}
