#include "symbol_scan.h"

#include <elf.h>

#include "cursor.h"
#include "debug_file.h"
#include "descriptor.h"

static bool scan(const Image *image, int fd, SectionId table_id, SectionId names_id, DefinitionVisitor visit,
                 void *context) {
    g_autoptr(GBytes) table = image->is_native ? image_load_section(image, fd, table_id) : NULL;
    g_autoptr(GBytes) names = table ? image_load_section(image, fd, names_id) : NULL;

    if (!names)
        return false;
    const Elf64_Sym *entries = g_bytes_get_data(table, NULL);
    for (const Elf64_Sym *entry = entries; entry < entries + g_bytes_get_size(table) / sizeof *entry; entry++) {
        Cursor name = cursor_make(g_bytes_get_data(names, NULL), g_bytes_get_size(names));

        cursor_seek(&name, entry->st_name);
        if (entry->st_shndx != SHN_UNDEF)
            visit(context, &(Definition){cursor_string(&name), entry->st_value, entry->st_size,
                                         ELF64_ST_TYPE(entry->st_info) == STT_FUNC});
    }
    return true;
}

void symbol_scan_dynamic(const Image *image, int fd, DefinitionVisitor visit, void *context) {
    scan(image, fd, SECTION_DYNSYM, SECTION_DYNSTR, visit, context);
}

bool symbol_scan_full(const Image *image, const Access *access, const char *path, DefinitionVisitor visit,
                      void *context) {
    if (scan(image, access->fd, SECTION_SYMTAB, SECTION_STRTAB, visit, context))
        return true;
    scoped_fd root_fd = access->open_root(access->context);
    Image debug;
    scoped_fd fd = debug_file_open(image, access->fd, path, root_fd, &debug);
    return fd >= 0 && scan(&debug, fd, SECTION_SYMTAB, SECTION_STRTAB, visit, context);
}
