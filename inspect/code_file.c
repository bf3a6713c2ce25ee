#include "code_file.h"

#include <fcntl.h>

#include "cfi.h"
#include "debug_file.h"
#include "descriptor.h"
#include "profile.h"
#include "symbols.h"

enum {
    MAX_FUNCTION_BYTES = 1 << 20,
    UNKNOWN_FUNCTION_BYTES = 64,
};

void code_file_close(CodeFile *file) {
    descriptor_close(&file->fd);
    descriptor_close(&file->debug_fd);
}

static bool has_id(const CodeFile *file, const char *id) {
    g_autofree char *stamp = profile_stamp_id(descriptor_stamp(file->fd));

    return g_str_equal(id, *file->image.build_id ? file->image.build_id : stamp);
}

const char *code_file_open(CodeFile *file, const json_t *question) {
    const char *path = json_string_value(json_object_get(question, "path"));
    const char *id = json_string_value(json_object_get(question, "id"));
    const json_t *pids = json_object_get(question, "pids");
    const char *fault = "it is not there, or cannot be read";

    for (size_t i = 0; path && id && i <= json_array_size(pids); i++) {
        g_autofree char *root = i < json_array_size(pids)
                                    ? g_strdup_printf("/proc/%lld/root", json_integer_value(json_array_get(pids, i)))
                                    : g_strdup("/");
        scoped_fd root_fd = open(root, O_PATH | O_CLOEXEC);
        descriptor_close(&file->fd);
        if ((file->fd = descriptor_open_in_root(root_fd, path)) < 0)
            continue;
        fault = "it has changed since the samples were taken";
        if (image_read(file->fd, &file->image) < 0 || !has_id(file, id))
            continue;
        file->debug_fd = debug_file_open(&file->image, file->fd, path, root_fd, &(Image){0});
        file->debug_fd = file->debug_fd >= 0 ? file->debug_fd : fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
        return NULL;
    }
    return fault;
}

static Range find_function(const CodeFile *file, Cfi *cfi, const Symbols *symbols, uint64_t address) {
    CfiResult entry;
    Symbol symbol;

    if (cfi_find(cfi, &file->image, file->fd, address, &entry))
        return (Range){entry.start, entry.end};
    if (symbols_find(symbols, address, &symbol) && symbol.size)
        return (Range){symbol.start, symbol.start + symbol.size};
    return (Range){address, address + UNKNOWN_FUNCTION_BYTES};
}

static void hold_nothing(void *range) {
}

GArray *code_file_find_functions(const CodeFile *file, const json_t *offsets) {
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(Range));
    Cfi *cfi = cfi_load_eh_frame(&file->image, file->fd);
    Symbols *symbols = symbols_load(&file->image, file->fd, SECTION_SYMTAB, false);
    bool is_too_large = false;
    uint64_t address;

    for (size_t i = 0; i < json_array_size(offsets) && !is_too_large; i++) {
        if (!image_offset_to_address(&file->image, json_integer_value(json_array_get(offsets, i)), &address) ||
            ranges_find(functions, address))
            continue;
        Range function = find_function(file, cfi, symbols, address);
        is_too_large = function.end - function.start > MAX_FUNCTION_BYTES;
        ranges_add(functions, &function, hold_nothing);
    }
    symbols_free(symbols);
    cfi_free(cfi);
    return is_too_large ? NULL : g_steal_pointer(&functions);
}
