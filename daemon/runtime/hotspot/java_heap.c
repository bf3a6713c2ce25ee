#include "java_heap.h"

#include "clock.h"
#include "java_name.h"
#include "table.h"

/* A class can be unloaded, and another get its address. */
#define CLASS_TRUST_NS (10 * NS_PER_SECOND)

enum {
    FIRST_WITH_HANDLES = 16,
    FIRST_WITH_TIGHT_ARRAYS = 23,
    FIRST_WITH_ONLY_GENERATIONS = 24, /* in ZGC */
    COMPACT_CLASS_SHIFT = 42,
    Z_REMAPPED_SHIFT = 12, /* which of four bits from here is set says how far the address is shifted */
    HANDLE_TAG_MASK = 3,
    MAX_CLASSES = 1024,
    MAX_SUPERCLASSES = 16,
    MAX_FIELDS = 128,
    MAX_FIELDS_BYTES = MAX_FIELDS * 16,
    MAX_TEXT_LENGTH = 256,
    LIST_DATA_OFFSET = 4, /* in the JVM's own arrays, after their length */
};

/* Each is looked for in the class that declares it, since a subclass may have another of that name. */
static const struct {
    const char *class;
    const char *name;
} FIELDS[N_JAVA_FIELDS] = {
    [FIELD_NAME] = {"java/lang/Thread", "name"},
    [FIELD_JAVA_THREAD] = {"java/lang/Thread", "eetop"},
    [FIELD_PARK_BLOCKER] = {"java/lang/Thread", "parkBlocker"},
    [FIELD_STATUS] = {"java/lang/Thread*", "threadStatus"},
    [FIELD_STATUS_HOLDER] = {"java/lang/Thread", "holder"},
    [FIELD_OWNER] = {"java/util/concurrent/locks/AbstractOwnableSynchronizer", "exclusiveOwnerThread"},
    [FIELD_VALUE] = {"java/lang/String", "value"},
    [FIELD_CODER] = {"java/lang/String", "coder"},
};

typedef struct {
    char *name;
    uint64_t trusted_ns;
    uint32_t offsets[N_JAVA_FIELDS]; /* 0 for one that it does not have */
} Class;

struct JavaHeap {
    Jvm *jvm;
    bool has_narrow_references, has_narrow_classes, has_compact_headers, has_shifted_colours;
    Table classes;
};

JavaHeap *java_heap_new(Jvm *jvm) {
    JavaHeap heap = {
        jvm,
        jvm_flag_is_on(jvm, "UseCompressedOops"),
        jvm_flag_is_on(jvm, "UseCompressedClassPointers"),
        jvm_flag_is_on(jvm, "UseCompactObjectHeaders"),
        jvm_flag_is_on(jvm, jvm->version >= FIRST_WITH_ONLY_GENERATIONS ? "UseZGC" : "ZGenerational"),
        TABLE_OF(Class),
    };

    return g_memdup2(&heap, sizeof heap);
}

static void clear_class(void *class) {
    g_free(((Class *)class)->name);
}

void java_heap_free(JavaHeap *heap) {
    if (heap)
        table_clear(&heap->classes, clear_class);
    g_free(heap);
}

static uint64_t load(const JavaHeap *heap, uint64_t address, uint8_t size_bytes) {
    return vm_load(&heap->jvm->memory, address, (Field){0, size_bytes});
}

static uint64_t widen(const JavaHeap *heap, uint64_t narrow, Field base, Field shift) {
    VmMemory *memory = &heap->jvm->memory;

    return narrow ? vm_load(memory, 0, base) + (narrow << vm_load(memory, 0, shift) % 64) : 0;
}

static uint64_t load_wide(const JavaHeap *heap, uint64_t address) {
    uint64_t reference = load(heap, address, sizeof reference);

    if (!heap->has_shifted_colours)
        return reference;
    return reference >> (Z_REMAPPED_SHIFT + __builtin_ffs((int)(reference >> Z_REMAPPED_SHIFT & 0xf)));
}

uint64_t java_heap_root(JavaHeap *heap, uint64_t structure, Field field) {
    if (!structure || !field.size_bytes)
        return 0;
    return load_wide(heap, heap->jvm->version < FIRST_WITH_HANDLES
                               ? structure + field.offset
                               : load(heap, structure + field.offset, sizeof structure) & ~(uint64_t)HANDLE_TAG_MASK);
}

typedef struct {
    uint32_t name; /* in the constant pool */
    uint32_t offset;
} Declaration;

static Declaration next_declaration(const Jvm *jvm, Cursor *list) {
    if (!jvm->layout.class_field_stream.size_bytes) {
        Cursor entry = cursor_split(list, 6 * sizeof(uint16_t));
        uint32_t name = cursor_u32(&entry) >> 16;
        cursor_u32(&entry);
        return (Declaration){name, cursor_u32(&entry) >> 2};
    }
    uint32_t numbers[5]; /* name, signature, offset, access and flags */
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = jvm_decode_number(jvm, list);
    /* An initial value, a generic signature and a group against contention. */
    for (int n_optional = __builtin_popcount(numbers[4] & 0x15); n_optional; n_optional--)
        jvm_decode_number(jvm, list);
    return (Declaration){numbers[0], numbers[2]};
}

static void read_declarations(Jvm *jvm, uint64_t klass, const char *class_name, Class *class) {
    const Layout *layout = &jvm->layout;
    VmMemory *memory = &jvm->memory;
    bool is_stream = layout->class_field_stream.size_bytes;
    uint64_t array = vm_load(memory, klass, is_stream ? layout->class_field_stream : layout->class_fields);
    uint64_t pool = vm_load(memory, klass, layout->class_pool);
    size_t size = vm_load(memory, array, (Field){0, sizeof(uint32_t)}) * (is_stream ? 1 : sizeof(uint16_t));
    uint8_t buffer[MAX_FIELDS_BYTES];
    Cursor list = vm_read(memory, array + LIST_DATA_OFFSET, buffer, MIN(size, sizeof buffer));
    uint32_t n_fields = is_stream ? jvm_decode_number(jvm, &list) : vm_load(memory, klass, layout->class_n_fields);

    if (is_stream)
        jvm_decode_number(jvm, &list); /* those that the JVM has added */
    for (uint32_t i = 0; i < MIN(n_fields, MAX_FIELDS); i++) {
        Declaration field = next_declaration(jvm, &list);
        g_autofree char *name = list.failed ? NULL : jvm_read_constant(jvm, pool, field.name);
        for (JavaField wanted = 0; wanted < N_JAVA_FIELDS; wanted++)
            if (g_strcmp0(name, FIELDS[wanted].name) == 0 && g_pattern_match_simple(FIELDS[wanted].class, class_name))
                class->offsets[wanted] = field.offset;
    }
}

static void read_class(Jvm *jvm, uint64_t klass, Class *class) {
    for (int depth = 0; klass && depth < MAX_SUPERCLASSES; depth++) {
        g_autofree char *name = jvm_read_symbol(jvm, vm_load(&jvm->memory, klass, jvm->layout.class_name));
        bool declares = false;
        if (!name)
            return;
        if (!depth)
            class->name = java_name_of_class(name);
        for (JavaField wanted = 0; wanted < N_JAVA_FIELDS; wanted++)
            declares |= g_pattern_match_simple(FIELDS[wanted].class, name);
        if (declares)
            read_declarations(jvm, klass, name, class);
        klass = vm_load(&jvm->memory, klass, jvm->layout.class_super);
    }
}

static const Class *find_class(JavaHeap *heap, uint64_t object) {
    const Layout *layout = &heap->jvm->layout;
    uint64_t klass = !object                     ? 0
                     : heap->has_compact_headers ? load(heap, object, sizeof klass) >> COMPACT_CLASS_SHIFT
                                                 : load(heap, object + sizeof klass, heap->has_narrow_classes ? 4 : 8);

    if (heap->has_narrow_classes)
        klass = widen(heap, klass, layout->narrow_class_base, layout->narrow_class_shift);
    if (heap->classes.n_entries >= MAX_CLASSES)
        table_clear(&heap->classes, clear_class);
    Class *class = table_add(&heap->classes, klass >> 1);
    if (class->trusted_ns < heap->jvm->memory.since_ns) {
        clear_class(class);
        *class = (Class){.trusted_ns = heap->jvm->memory.since_ns + CLASS_TRUST_NS};
        read_class(heap->jvm, klass, class);
    }
    return class;
}

uint64_t java_heap_number(JavaHeap *heap, uint64_t object, JavaField field, uint8_t size_bytes) {
    uint32_t offset = find_class(heap, object)->offsets[field];

    return offset ? load(heap, object + offset, size_bytes) : 0;
}

uint64_t java_heap_reference(JavaHeap *heap, uint64_t object, JavaField field) {
    const Layout *layout = &heap->jvm->layout;

    if (heap->has_narrow_references)
        return widen(heap, java_heap_number(heap, object, field, 4), layout->narrow_base, layout->narrow_shift);
    uint32_t offset = find_class(heap, object)->offsets[field];
    return offset ? load_wide(heap, object + offset) : 0;
}

const char *java_heap_class_name(JavaHeap *heap, uint64_t object) {
    return find_class(heap, object)->name;
}

char *java_heap_text(JavaHeap *heap, uint64_t string) {
    uint64_t array = java_heap_reference(heap, string, FIELD_VALUE);
    bool has_chars = g_strcmp0(java_heap_class_name(heap, array), "char[]") == 0;
    bool is_wide = has_chars || java_heap_number(heap, string, FIELD_CODER, 1);
    size_t header_bytes = heap->has_compact_headers ? 8 : heap->has_narrow_classes ? 12 : 16;
    size_t data_offset =
        header_bytes + (!heap->has_narrow_classes && heap->jvm->version < FIRST_WITH_TIGHT_ARRAYS ? 8 : 4);
    size_t length = load(heap, array + header_bytes, sizeof(uint32_t)) >> (is_wide && !has_chars);
    uint16_t buffer[MAX_TEXT_LENGTH];
    gunichar2 units[MAX_TEXT_LENGTH];

    if (!has_chars && g_strcmp0(java_heap_class_name(heap, array), "byte[]") != 0)
        return NULL;
    length = MIN(length, MAX_TEXT_LENGTH);
    Cursor bytes = vm_read(&heap->jvm->memory, array + data_offset, buffer, length << is_wide);
    for (size_t i = 0; i < length; i++)
        units[i] = cursor_unsigned(&bytes, 1 << is_wide);
    return bytes.failed || !length ? NULL : g_utf16_to_utf8(units, (glong)length, &(glong){0}, NULL, NULL);
}
