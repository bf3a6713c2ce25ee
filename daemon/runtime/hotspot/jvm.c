#include "jvm.h"

#include <errno.h>

#include "clock.h"
#include "java_name.h"

enum {
    MAX_FLAGS = 4096,
    FLAG_ORIGIN_MASK = 0xf,
    FIRST_WITHOUT_ZERO_BYTES = 20, /* the JDK from which compressed streams never hold a zero */
    LOW_BYTE_VALUES = 192,
    MAX_NUMBER_BYTES = 5,
};

const Mapping *jvm_find_library(const Process *process) {
    /* An upgrade of the JDK leaves " (deleted)" after the name. */
    return mappings_find_file(process->mappings, "libjvm.so*");
}

int jvm_open(Process *process, Jvm **ret, const char **ret_lacking) {
    const Mapping *library = jvm_find_library(process);
    g_autoptr(Jvm) jvm = g_new0(Jvm, 1);
    const Layout *layout = &jvm->layout;

    if (!library)
        return -ENOENT;
    jvm->memory.process = process;
    jvm->memory.since_ns = clock_now_ns();
    g_auto(VmTables) tables = vm_tables_read(&jvm->memory, library);
    *ret_lacking = layout_fill(&jvm->layout, &tables);
    if (*ret_lacking)
        return -EPROTO;
    /* By the time that it has a code cache, it has read its options. */
    uint64_t heaps = vm_load(&jvm->memory, 0, layout->heaps);
    if (layout->only_heap.size_bytes ? !vm_load(&jvm->memory, heaps + layout->heap_memory.offset, layout->space_start)
                                     : !vm_load(&jvm->memory, heaps, layout->array_length))
        return -EAGAIN;
    /* JDK 8 gives HotSpot's own version, 25. */
    jvm->version = layout->only_heap.size_bytes ? 8 : vm_load(&jvm->memory, 0, layout->major_version);
    *ret = g_steal_pointer(&jvm);
    return 0;
}

JvmFlag jvm_find_flag(Jvm *jvm, const char *name) {
    const Layout *layout = &jvm->layout;
    VmMemory *memory = &jvm->memory;
    uint64_t flag = vm_load(memory, 0, layout->flags);
    uint64_t n_flags = vm_load(memory, 0, layout->n_flags);
    char text[64];

    for (uint64_t n_left = MIN(n_flags, MAX_FLAGS); n_left; n_left--, flag += layout->flag_bytes)
        if (g_str_equal(vm_read_string(memory, vm_load(memory, flag, layout->flag_name), text, sizeof text), name))
            return (JvmFlag){vm_load(memory, flag, layout->flag_address),
                             !(vm_load(memory, flag, layout->flag_origin) & FLAG_ORIGIN_MASK)};
    return (JvmFlag){0};
}

bool jvm_flag_is_on(Jvm *jvm, const char *name) {
    return vm_load(&jvm->memory, jvm_find_flag(jvm, name).address, (Field){0, 1});
}

char *jvm_read_symbol(Jvm *jvm, uint64_t symbol) {
    size_t whole_length = vm_load(&jvm->memory, symbol, jvm->layout.symbol_length);
    size_t length = MIN(whole_length, MAX_NAME_BYTES);
    char buffer[MAX_NAME_BYTES];

    return length ? java_name_decode(vm_read(&jvm->memory, symbol + jvm->layout.symbol_body.offset, buffer, length))
                  : NULL;
}

char *jvm_read_constant(Jvm *jvm, uint64_t pool, uint64_t index) {
    return index ? jvm_read_symbol(jvm,
                                   vm_load_word(&jvm->memory, pool + jvm->layout.pool_bytes + index * sizeof(uint64_t)))
                 : NULL;
}

uint32_t jvm_decode_number(const Jvm *jvm, Cursor *stream) {
    uint32_t excluded = jvm->version >= FIRST_WITHOUT_ZERO_BYTES;
    uint32_t sum = 0;

    for (int i = 0; i < MAX_NUMBER_BYTES; i++) {
        uint8_t byte = cursor_u8(stream);

        sum += (byte - excluded) << 6 * i;
        if (byte < LOW_BYTE_VALUES)
            break;
    }
    return sum;
}
