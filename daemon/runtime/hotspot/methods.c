#include "methods.h"

#include "clock.h"
#include "java_name.h"
#include "perf_data.h"
#include "sorted.h"

/* Redefining a class frees methods too, and counts no unloading. */
#define MAX_TRUST_NS (60 * NS_PER_SECOND)
/* Too short for a class to be unloaded, and another to be loaded in its place. */
#define MOMENT_NS (200 * NS_PER_US)

enum {
    MAX_METHODS = 3 << 14,
    HAS_LINE_TABLE = 1,
    LONG_STEP = 0xff,
    USUAL_LINE_TABLE_BYTES = 128,
    MAX_LINE_TABLE_BYTES = 1 << 16,
};

typedef struct {
    char *name;
    char *file;
    uint64_t loader;
    uint64_t trusted_ns;
    uint32_t epoch;
} Class;

typedef struct {
    Frame *frame;
    uint32_t epoch;
} ClassFrame;

struct Methods {
    Jvm *jvm;
    Table by_address;
    Table classes;      /* by constant pool */
    Table class_frames; /* by Klass */
    Module *class_module;
    Table witnesses; /* by class loader: a method that it had before the last unloading */
    Table passing;   /* the addresses of loaders whose methods have been seen to give way to others */
    GPtrArray *retired;
    Field unload_count;
    bool counts_unloading; /* rather than collections, any of which might unload */
    uint64_t n_unloaded;
    uint32_t epoch;
    uint32_t sample_epoch; /* the last that is sure to have begun before the present sample */
    uint64_t checked_ns;
    uint64_t counted_ns; /* the last look at the count, which may be within a batch */
    uint64_t settled_ns; /* no class has been unloaded since */
    uint64_t missed_ns;
    uint64_t sample_ns;
};

static void method_free(void *data) {
    Method *method = data;

    if (!method)
        return;
    function_unref(method->function);
    if (method->frames)
        g_array_unref(method->frames);
    g_free(method);
}

static void clear_slot(void *slot) {
    method_free(*(Method **)slot);
}

static void clear_class(void *class) {
    g_free(((Class *)class)->name);
    g_free(((Class *)class)->file);
}

static void forget_all(Methods *methods) {
    table_clear(&methods->by_address, clear_slot);
    table_clear(&methods->classes, clear_class);
    table_clear(&methods->class_frames, frame_clear_slot);
    table_clear(&methods->witnesses, NULL);
    table_clear(&methods->passing, NULL);
}

Methods *methods_new(Jvm *jvm) {
    Methods *methods = g_new(Methods, 1);
    g_autoptr(GHashTable) counters = perf_data_read(jvm);
    const PerfCounter *counter = g_hash_table_lookup(counters, "java.cls.unloadedClasses");
    Field collections = jvm->layout.n_collections;

    collections.offset += vm_load(&jvm->memory, 0, jvm->layout.java_heap);
    *methods = (Methods){
        .jvm = jvm,
        .by_address = TABLE_OF(Method *),
        .classes = TABLE_OF(Class),
        .class_frames = TABLE_OF(ClassFrame),
        .class_module = module_new(LABEL_MODULE, NULL, false),
        .witnesses = TABLE_OF(uint64_t),
        .passing = TABLE_OF(bool),
        .retired = g_ptr_array_new_with_free_func(method_free),
        .unload_count = counter ? (Field){counter->address, sizeof counter->number} : collections,
        .counts_unloading = counter,
        .n_unloaded = counter ? counter->number : 0,
    };
    return methods;
}

void methods_free(Methods *methods) {
    if (!methods)
        return;
    forget_all(methods);
    g_ptr_array_unref(methods->retired);
    module_unref(methods->class_module);
    g_free(methods);
}

uint64_t methods_settled_ns(const Methods *methods) {
    return methods->settled_ns;
}

uint64_t methods_missed_ns(const Methods *methods) {
    return methods->missed_ns;
}

/* Starts an epoch if there has been any. */
static void check_unloading(Methods *methods) {
    uint64_t n_unloaded = 0;

    methods->counted_ns = clock_now_ns();
    process_read(methods->jvm->memory.process, methods->unload_count.offset, &n_unloaded,
                 MIN(methods->unload_count.size_bytes, sizeof n_unloaded));
    if (n_unloaded <= methods->n_unloaded)
        return;
    methods->n_unloaded = n_unloaded;
    methods->epoch++;
    methods->checked_ns = methods->counted_ns;
    methods->settled_ns = methods->counts_unloading ? clock_now_ns() : 0;
}

void methods_catch_up(Methods *methods) {
    if (clock_now_ns() > methods->counted_ns + MOMENT_NS)
        check_unloading(methods);
}

void methods_begin(Methods *methods, uint64_t time_ns) {
    methods->sample_ns = time_ns;
    if (methods->retired->len)
        g_ptr_array_set_size(methods->retired, 0);
    if (methods->by_address.n_entries + methods->passing.n_entries >= MAX_METHODS ||
        methods->classes.n_entries + methods->class_frames.n_entries >= MAX_METHODS)
        forget_all(methods);
    if (time_ns >= methods->settled_ns)
        methods->sample_epoch = methods->epoch;
    if (time_ns > methods->checked_ns) {
        check_unloading(methods);
        methods->checked_ns = methods->counted_ns;
    }
}

static int32_t decode_signed(const Jvm *jvm, Cursor *stream) {
    uint32_t zigzag = jvm_decode_number(jvm, stream);

    return (int32_t)(zigzag >> 1 ^ -(zigzag & 1));
}

/* Appends pairs of a bytecode index and a line. False if the bytes end before the table does. */
static bool parse_lines(const Jvm *jvm, Cursor stream, GArray *pairs) {
    uint16_t pair[2] = {0};

    g_array_set_size(pairs, 0);
    for (uint8_t step; (step = cursor_u8(&stream));) {
        pair[0] += step == LONG_STEP ? (uint16_t)decode_signed(jvm, &stream) : step >> 3;
        pair[1] += step == LONG_STEP ? (uint16_t)decode_signed(jvm, &stream) : step & 7;
        g_array_append_vals(pairs, pair, 1);
    }
    return !stream.failed;
}

static Method *new_with_lines(Jvm *jvm, uint64_t table) {
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, 2 * sizeof(uint16_t));
    uint8_t usual[USUAL_LINE_TABLE_BYTES];

    if (table && !parse_lines(jvm, vm_read(&jvm->memory, table, usual, sizeof usual), pairs)) {
        for (size_t size = 8 * sizeof usual; size <= MAX_LINE_TABLE_BYTES; size *= 8) {
            g_autofree uint8_t *bytes = g_malloc(size);

            if (parse_lines(jvm, cursor_make(bytes, process_read(jvm->memory.process, table, bytes, size)), pairs))
                break;
            g_array_set_size(pairs, 0);
        }
    }
    Method *method = g_malloc0(sizeof *method + pairs->len * sizeof *method->lines);
    method->n_lines = pairs->len;
    if (pairs->len)
        memcpy(method->lines, pairs->data, pairs->len * sizeof *method->lines);
    return method;
}

/* The class of a constant pool. Those that are read for a settled sample are kept until the next unloading. */
static const Class *find_class(Methods *methods, uint64_t pool) {
    Jvm *jvm = methods->jvm;
    const Layout *layout = &jvm->layout;
    VmMemory *memory = &jvm->memory;
    Class *class = table_find(&methods->classes, pool);

    if (class && class->trusted_ns > methods->sample_ns && class->epoch == methods->epoch)
        return class;
    uint64_t holder = vm_load(memory, pool, layout->pool_holder);
    g_autofree char *name = jvm_read_symbol(jvm, vm_load(memory, holder, layout->class_name));
    if (!name)
        return NULL;
    class = table_add(&methods->classes, pool);
    clear_class(class);
    *class = (Class){
        .name = java_name_of_class(name),
        .file = jvm_read_constant(jvm, pool,
                                  vm_load(memory, pool, layout->pool_source_file) |
                                      vm_load(memory, holder, layout->class_source_file)),
        .loader = vm_load(memory, holder, layout->class_loader),
        .trusted_ns = methods->sample_ns < methods->settled_ns ? 0 : methods->sample_ns + MAX_TRUST_NS,
        .epoch = methods->epoch,
    };
    return class;
}

static Method *read_method(Methods *methods, uint64_t address) {
    Jvm *jvm = methods->jvm;
    const Layout *layout = &jvm->layout;
    uint64_t constants_address = address % sizeof address ? 0 : vm_load(&jvm->memory, address, layout->method_const);
    uint8_t buffer[MAX_STRUCTURE_BYTES];
    Cursor constants = vm_read(&jvm->memory, constants_address, buffer, layout->const_bytes);
    uint64_t pool = field_get(constants, layout->const_pool);
    const Class *class = pool ? find_class(methods, pool) : NULL;

    if (!class)
        return NULL;
    g_autofree char *own_name = jvm_read_constant(jvm, pool, field_get(constants, layout->const_name));
    g_autofree char *signature = jvm_read_constant(jvm, pool, field_get(constants, layout->const_signature));
    if (!own_name || !signature || *signature != '(')
        return NULL;
    g_autofree char *name = g_strconcat(class->name, ".", own_name, NULL);
    g_autofree char *system_name = g_strconcat(name, signature, NULL);

    uint64_t code = constants_address + layout->const_bytes;
    uint16_t code_bytes = field_get(constants, layout->const_code_size);
    Method *method =
        new_with_lines(jvm, field_get(constants, layout->const_flags) & HAS_LINE_TABLE ? code + code_bytes : 0);
    method->function = function_new(name, system_name, class->file, true);
    method->code = code;
    method->code_bytes = code_bytes;
    method->loader = class->loader;
    return method;
}

static bool is_same(const Method *a, const Method *b) {
    return a->code == b->code && a->code_bytes == b->code_bytes && a->loader == b->loader &&
           g_str_equal(a->function->system_name, b->function->system_name);
}

/* The method that is at an address now. */
static Method *find_current(Methods *methods, uint64_t address) {
    Method **slot = table_find(&methods->by_address, address);
    Method *known = slot ? *slot : NULL;
    bool is_settled = methods->sample_ns >= methods->settled_ns;

    if (known && (known->epoch == methods->epoch ? known->read_ns + MAX_TRUST_NS > methods->sample_ns
                                                 : !is_settled && known->read_ns == methods->checked_ns))
        return known;
    Method *method = read_method(methods, address);
    methods_catch_up(methods);
    is_settled = methods->sample_ns >= methods->settled_ns;
    /* What was known stays the best answer once the JVM has ended. */
    if (!method)
        return known && known->epoch == methods->epoch ? known : NULL;
    if (known && is_same(known, method)) {
        method_free(method);
        method = known;
    } else {
        if (known && known->epoch != methods->epoch)
            table_add(&methods->passing, known->loader);
        g_ptr_array_add(methods->retired, known);
        *(Method **)table_add(&methods->by_address, address) = method;
        method->first_epoch = methods->epoch;
    }
    /* Only a sample since the unloading shows that the method lives: freed memory reads the same for a while. */
    method->epoch = methods->epoch - !is_settled;
    method->read_ns = methods->checked_ns;
    return method;
}

/* Where classes come and go, one that looks the same as before the sample may be a later one of that name. */
static bool has_outlived_unloading(const Methods *methods, const Method *method) {
    return method && method->first_epoch <= methods->sample_epoch && !table_find(&methods->passing, method->loader);
}

Method *methods_find(Methods *methods, uint64_t address) {
    Method *method = find_current(methods, address);

    if (!method)
        return NULL;
    if (methods->sample_ns >= methods->settled_ns) {
        if (method->read_ns == methods->checked_ns)
            *(uint64_t *)table_add(&methods->witnesses, method->loader) = address;
        return method;
    }
    if (has_outlived_unloading(methods, method))
        return method;
    const uint64_t *witness_address = method->loader ? table_find(&methods->witnesses, method->loader) : NULL;
    const Method *witness = witness_address ? find_current(methods, *witness_address) : NULL;
    if (has_outlived_unloading(methods, witness) && witness->loader == method->loader)
        return method;
    methods->missed_ns = methods->sample_ns;
    return NULL;
}

Frame *methods_name_class(Methods *methods, uint64_t address) {
    ClassFrame *known = table_add(&methods->class_frames, address);
    bool is_settled = methods->sample_ns >= methods->settled_ns;

    if (known->frame && known->epoch == methods->epoch)
        return known->frame;
    g_autofree char *internal =
        jvm_read_symbol(methods->jvm, vm_load(&methods->jvm->memory, address, methods->jvm->layout.class_name));
    g_autofree char *name = internal ? java_name_of_class(internal) : NULL;
    if (!name || !known->frame || !g_str_equal(name, known->frame->lines[0].function->name)) {
        /* After an unloading, only what was there before too is sure to be what the sample met. */
        if (!name || !is_settled)
            return NULL;
        frame_unref(known->frame);
        known->frame = frame_new_label(methods->class_module, "class", name, 0);
    }
    known->epoch = methods->epoch - !is_settled;
    return known->frame;
}

uint32_t method_line(const Method *method, int32_t bci) {
    int32_t nearest = -1;
    uint32_t number = 0;

    /* The table need not be sorted. The index -1 is the entry of a synchronized method. */
    for (uint32_t i = 0; i < method->n_lines; i++) {
        if (method->lines[i].bci <= MAX(bci, 0) && method->lines[i].bci > nearest) {
            nearest = method->lines[i].bci;
            number = method->lines[i].number;
        }
    }
    return number;
}

typedef struct {
    Frame *frame;
    int32_t bci;
} PlacedFrame;

Frame *method_frame(Method *method, int32_t bci, Module *module) {
    if (!method->frames) {
        method->frames = g_array_new(FALSE, FALSE, sizeof(PlacedFrame));
        g_array_set_clear_func(method->frames, frame_clear_slot);
    }
    GArray *frames = method->frames;
    size_t index = SORTED_COUNT(frames->len, i, g_array_index(frames, PlacedFrame, i).bci < bci);
    if (index == frames->len || g_array_index(frames, PlacedFrame, index).bci != bci) {
        PlacedFrame placed = {frame_new(module, bci, &(Line){method->function, method_line(method, bci)}, 1), bci};

        g_array_insert_val(frames, index, placed);
    }
    return g_array_index(frames, PlacedFrame, index).frame;
}
