#include "frame.h"

Module *module_new(const char *path, const char *build_id, bool has_offsets) {
    Module *module = g_atomic_rc_box_new(Module);

    *module = (Module){g_strdup(path), g_strdup(build_id ? build_id : ""), has_offsets};
    return module;
}

Module *module_ref(Module *module) {
    return module ? g_atomic_rc_box_acquire(module) : NULL;
}

static void module_clear(void *data) {
    Module *module = data;

    g_free(module->path);
    g_free(module->build_id);
}

void module_unref(Module *module) {
    if (module)
        g_atomic_rc_box_release_full(module, module_clear);
}

size_t module_size_bytes(const Module *module) {
    return sizeof *module + strlen(module->path) + strlen(module->build_id) + 2;
}

static char *append_text(char *to, const char *text, size_t length) {
    memcpy(to, text, length);
    to[length] = '\0';
    return to + length + 1;
}

Function *function_new(const char *name, const char *system_name, const char *file, bool is_named) {
    const char *other_name = system_name && !g_str_equal(system_name, name) ? system_name : "";
    const char *file_name = file ? file : "";
    size_t name_length = strnlen(name, MAX_NAME_BYTES);
    size_t other_length = strnlen(other_name, MAX_NAME_BYTES);
    size_t file_length = strnlen(file_name, MAX_NAME_BYTES);
    Function *function = g_malloc(sizeof *function + name_length + other_length + file_length + 3);

    *function = (Function){.n_refs = 1, .is_named = is_named};
    char *next = append_text(function->name, name, name_length);
    function->system_name = other_length ? next : function->name;
    next = append_text(next, other_name, other_length);
    function->file = next;
    append_text(next, file_name, file_length);
    return function;
}

Function *function_new_unnamed(const Module *module, uint64_t start) {
    g_autofree char *file = g_path_get_basename(module->path);
    g_autofree char *name = g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", file, start);

    return function_new(name, NULL, NULL, false);
}

Function *function_ref(Function *function) {
    function->n_refs++;
    return function;
}

void function_unref(Function *function) {
    if (function && --function->n_refs == 0)
        g_free(function);
}

size_t function_size_bytes(const Function *function) {
    return function->file + strlen(function->file) + 1 - (const char *)function;
}

Frame *frame_new(Module *module, uint64_t offset, const Line *lines, uint32_t n_lines) {
    Frame *frame = g_malloc(sizeof *frame + n_lines * sizeof *lines);

    *frame = (Frame){.n_refs = 1, .n_lines = n_lines, .module = module_ref(module), .offset = offset};
    for (uint32_t i = 0; i < n_lines; i++)
        frame->lines[i] = (Line){function_ref(lines[i].function), lines[i].number};
    return frame;
}

Frame *frame_new_plain(Module *module, const char *name, bool is_named) {
    g_autoptr(Function) function = function_new(name, NULL, NULL, is_named);

    return frame_new(module, 0, &(Line){function, 0}, 1);
}

/* Never freed, since a reader may still be looking at it in a frame that no longer has it. */
static Function *promised_function(void) {
    static Function *function;

    if (g_once_init_enter(&function))
        g_once_init_leave(&function, function_new("[unknown JIT code]", NULL, NULL, false));
    return function;
}

Frame *frame_new_promised(Module *module) {
    return frame_new(module, 0, &(Line){promised_function(), 0}, 1);
}

bool frame_is_promised(const Frame *frame) {
    return frame->lines[0].function == promised_function();
}

void frame_keep_promise(Frame *frame, Function *function) {
    function_unref(atomic_exchange(&frame->lines[0].function, function_ref(function)));
}

Frame *frame_new_label(Module *module, const char *key, const char *text, uint32_t number) {
    g_autoptr(Function) function = function_new(text, NULL, key, true);

    return frame_new(module, 0, &(Line){function, number}, 1);
}

Frame *frame_ref(Frame *frame) {
    frame->n_refs++;
    return frame;
}

void frame_unref(Frame *frame) {
    if (!frame || --frame->n_refs > 0)
        return;
    for (uint32_t i = 0; i < frame->n_lines; i++)
        function_unref(frame->lines[i].function);
    module_unref(frame->module);
    g_free(frame);
}

void frame_clear_slot(void *slot) {
    frame_unref(*(Frame **)slot);
}

void function_clear_slot(void *slot) {
    function_unref(*(Function **)slot);
}
