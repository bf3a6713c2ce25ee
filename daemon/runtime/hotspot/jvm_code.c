#include "jvm_code.h"

#include "methods.h"
#include "scopes.h"

enum {
    MAX_CODE_BYTES = 4 << 20,
    MAX_FRAMES = 1 << 18,
};

typedef struct {
    uint32_t id;
    Blob blob;
    Arena *arena;
    Methods *methods;
    GPtrArray *ranges;
    size_t n_frames;
} Reading;

static void find_blob(void *context, const Blob *blob) {
    Reading *reading = context;

    if (blob->id == reading->id)
        reading->blob = *blob;
}

static Wire__Frame *describe_scope(Reading *reading, const JavaScope *scope) {
    const Method *method = methods_find(reading->methods, scope->method);
    Wire__Frame frame = WIRE__FRAME__INIT;

    frame.name = arena_copy_string(reading->arena, method ? method->function->name : "[unknown Java method]");
    frame.file = arena_copy_string(reading->arena, method ? method->function->file : "");
    frame.line = method && scope->bci != UNKNOWN_BCI ? method_line(method, scope->bci) : 0;
    return arena_copy(reading->arena, &frame, sizeof frame);
}

static void add_range(void *context, uint32_t end, const Scopes *scopes) {
    Reading *reading = context;
    Wire__CodeRange range = WIRE__CODE_RANGE__INIT;

    if ((reading->n_frames += scopes->depth) > MAX_FRAMES)
        return;
    range.end = end;
    range.frames = arena_allocate(reading->arena, scopes->depth * sizeof(Wire__Frame *));
    for (unsigned depth = scopes->depth; depth--;)
        range.frames[range.n_frames++] = describe_scope(reading, &scopes->all[depth]);
    g_ptr_array_add(reading->ranges, arena_copy(reading->arena, &range, sizeof range));
}

static Wire__Code *read_code(Jvm *jvm, CodeCache *cache, Reading *reading) {
    Blob *blob = &reading->blob;
    Wire__Code code = WIRE__CODE__INIT;

    code_cache_visit(cache, find_blob, reading);
    if (!blob->id || blob_body_bytes(blob) > MAX_CODE_BYTES)
        return NULL;
    code.method = describe_scope(reading, &(JavaScope){blob->method})->name;
    code.bytes.data = arena_allocate(reading->arena, blob_body_bytes(blob));
    code.bytes.len = process_read(jvm->memory.process, blob->code, code.bytes.data, blob_body_bytes(blob));
    scopes_visit_ranges(jvm, blob, add_range, reading);
    code.n_ranges = reading->ranges->len;
    code.ranges =
        code.n_ranges ? arena_copy(reading->arena, reading->ranges->pdata, code.n_ranges * sizeof(void *)) : NULL;
    jvm->memory.since_ns = clock_now_ns();
    return code_cache_check(cache, blob) ? arena_copy(reading->arena, &code, sizeof code) : NULL;
}

Wire__Code *jvm_code_read(Jvm *jvm, uint32_t compile_id, Arena *arena) {
    g_autoptr(GPtrArray) ranges = g_ptr_array_new();
    Reading reading = {compile_id, .arena = arena, methods_new(jvm), ranges};
    CodeCache *cache = code_cache_new(jvm);
    Wire__Code *code = read_code(jvm, cache, &reading);

    code_cache_free(cache);
    methods_free(reading.methods);
    return code;
}
