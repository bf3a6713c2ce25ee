#include "plt.h"

#include <elf.h>

#include "descriptor.h"
#include "frame.h"
#include "instruction_x86_64.h"

enum {
    STUB_BYTES = 16,
    SHORT_STUB_BYTES = 8, /* in .plt.got, without branch tracking */
    RELOCATIONS_A_READ = 512,
};

/* From the end, since the linker puts the many relative ones first. */
static bool find_relocation(const Extent *table, int fd, uint64_t slot, Elf64_Rela *ret) {
    Elf64_Rela entries[RELOCATIONS_A_READ];

    for (size_t end = MIN(table->size, MAX_SECTION_BYTES) / sizeof *entries; end;) {
        size_t n_read = MIN(end, RELOCATIONS_A_READ);

        end -= n_read;
        if (descriptor_read(fd, table->offset + end * sizeof *entries, entries, n_read * sizeof *entries) < 0)
            return false;
        for (size_t i = 0; i < n_read; i++) {
            if (entries[i].r_offset == slot) {
                *ret = entries[i];
                return true;
            }
        }
    }
    return false;
}

static uint64_t find_slot(const Image *image, int fd, uint64_t address, uint64_t *ret_start) {
    for (SectionId id = SECTION_PLT; id <= SECTION_PLT_GOT; id++) {
        const Extent *section = &image->sections[id];
        uint8_t bytes[STUB_BYTES];

        if (address - section->address >= section->size || !image_read_at(image, fd, section->address, bytes, 1))
            continue;
        size_t size = id == SECTION_PLT_GOT && bytes[0] == 0xff ? SHORT_STUB_BYTES : STUB_BYTES;
        *ret_start = address - (address - section->address) % size;
        return instruction_plt_slot(cursor_make(bytes, image_read_at(image, fd, *ret_start, bytes, size)), *ret_start);
    }
    return 0;
}

bool plt_find(const Image *image, int fd, uint64_t address, PltStub *stub) {
    const Extent *sections = image->sections;
    uint64_t start = 0;
    uint64_t slot = image->is_native ? find_slot(image, fd, address, &start) : 0;
    Elf64_Rela relocation;
    Elf64_Sym symbol;

    if (!slot || (!find_relocation(&sections[SECTION_RELA_PLT], fd, slot, &relocation) &&
                  !find_relocation(&sections[SECTION_RELA_DYN], fd, slot, &relocation)))
        return false;
    uint64_t index = ELF64_R_SYM(relocation.r_info);
    *stub = (PltStub){.start = start, .resolver = index ? 0 : relocation.r_addend};
    if (index && index < sections[SECTION_DYNSYM].size / sizeof symbol &&
        descriptor_read(fd, sections[SECTION_DYNSYM].offset + index * sizeof symbol, &symbol, sizeof symbol) == 0 &&
        symbol.st_name < sections[SECTION_DYNSTR].size)
        stub->target = descriptor_load_string(fd, sections[SECTION_DYNSTR].offset + symbol.st_name, MAX_NAME_BYTES);
    return stub->target || stub->resolver;
}
