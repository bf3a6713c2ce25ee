#include "image.h"

#include <gelf.h>
#include <sys/stat.h>

#include "descriptor.h"

enum {
    MAX_HEADERS = 4096,
    MAX_NOTE_BYTES = 4096,
    MAX_SECTION_NAMES_BYTES = 1 << 20,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

static const struct {
    const char *name;
    SectionId id;
} SECTION_NAMES[] = {
    {".eh_frame", SECTION_EH_FRAME},
    {".debug_frame", SECTION_DEBUG_FRAME},
    {".symtab", SECTION_SYMTAB},
    {".strtab", SECTION_STRTAB},
    {".dynsym", SECTION_DYNSYM},
    {".dynstr", SECTION_DYNSTR},
    {".plt", SECTION_PLT},
    {".plt.sec", SECTION_PLT_SEC},
    {".plt.got", SECTION_PLT_GOT},
    {".rela.plt", SECTION_RELA_PLT},
    {".rela.dyn", SECTION_RELA_DYN},
    {".gnu_debuglink", SECTION_DEBUGLINK},
    {".gnu_debugdata", SECTION_DEBUGDATA},
    {".gopclntab", SECTION_GOPCLNTAB},
    {".data.rel.ro.gopclntab", SECTION_GOPCLNTAB},
    {".go.module", SECTION_GO_MODULE},
    {".text", SECTION_TEXT},
};

static Elf *open_elf(int fd) {
    elf_version(EV_CURRENT);
    return elf_begin(fd, ELF_C_READ, NULL);
}

static void read_build_id(Elf *elf, const GElf_Phdr *header, Image *image) {
    Elf_Type type = header->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR;
    Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)header->p_offset, MIN(header->p_filesz, MAX_NOTE_BYTES), type);
    size_t name, content;
    GElf_Nhdr note;

    for (size_t next = 0; notes && (next = gelf_getnote(notes, next, &note, &name, &content));) {
        const uint8_t *bytes = notes->d_buf;

        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof "GNU" || memcmp(bytes + name, "GNU", 4) != 0)
            continue;
        for (size_t i = 0; i < MIN(note.n_descsz, sizeof image->build_id / 2); i++)
            g_snprintf(image->build_id + 2 * i, 3, "%02x", bytes[content + i]);
    }
}

static int read_segments(Elf *elf, Image *image) {
    size_t n_headers;

    if (elf_getphdrnum(elf, &n_headers) < 0 || n_headers > MAX_HEADERS)
        return -EBADMSG;
    for (size_t i = 0; i < n_headers; i++) {
        GElf_Phdr header;

        if (!gelf_getphdr(elf, (int)i, &header))
            return -EBADMSG;
        Extent extent = {.address = header.p_vaddr, .offset = header.p_offset, .size = header.p_filesz};
        if (header.p_type == PT_LOAD && image->n_segments < MAX_SEGMENTS)
            image->segments[image->n_segments++] = extent;
        else if (header.p_type == PT_LOAD)
            image->has_further_segments = true;
        else if (header.p_type == PT_GNU_EH_FRAME)
            image->sections[SECTION_EH_FRAME_HDR] = extent;
        else if (header.p_type == PT_NOTE)
            read_build_id(elf, &header, image);
    }
    return 0;
}

static int read_sections(Elf *elf, uint64_t file_bytes, Image *image) {
    size_t names, n_headers;
    GElf_Shdr header;
    int r = 0;

    if (elf_getshdrstrndx(elf, &names) < 0 || elf_getshdrnum(elf, &n_headers) < 0 || !n_headers ||
        !gelf_getshdr(elf_getscn(elf, names), &header) || header.sh_size > MAX_SECTION_NAMES_BYTES ||
        (header.sh_flags & SHF_COMPRESSED))
        return -EBADMSG;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (name && header.sh_type == SHT_NOBITS)
            continue;
        if (!name || header.sh_offset > file_bytes || header.sh_size > file_bytes - header.sh_offset) {
            r = -EBADMSG;
            continue;
        }
        for (size_t i = 0; i < G_N_ELEMENTS(SECTION_NAMES); i++)
            if (g_str_equal(name, SECTION_NAMES[i].name))
                image->sections[SECTION_NAMES[i].id] = (Extent){header.sh_addr, header.sh_offset, header.sh_size,
                                                                elf_ndxscn(section), header.sh_flags & SHF_COMPRESSED};
    }
    return r;
}

int image_read(int fd, Image *image) {
    char magic[SELFMAG];
    struct stat status;
    GElf_Ehdr header;

    *image = (Image){0};
    if (fstat(fd, &status) < 0 || descriptor_read(fd, 0, magic, SELFMAG) < 0 || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return -ENOEXEC;
    g_autoptr(Elf) elf = open_elf(fd);
    if (!elf || !gelf_getehdr(elf, &header))
        return -EBADMSG;
    image->is_native = header.e_machine == EM_X86_64 && header.e_ident[EI_CLASS] == ELFCLASS64;
    int r = read_segments(elf, image);
    if (r < 0 || !header.e_shoff)
        return r;
    return read_sections(elf, status.st_size, image);
}

bool image_offset_to_address(const Image *image, uint64_t offset, uint64_t *ret_address) {
    for (const Extent *segment = image->segments; segment < image->segments + image->n_segments; segment++) {
        if (offset - segment->offset < segment->size) {
            *ret_address = segment->address + (offset - segment->offset);
            return true;
        }
    }
    return false;
}

static const Extent *find_segment(const Image *image, uint64_t address) {
    for (const Extent *segment = image->segments; segment < image->segments + image->n_segments; segment++)
        if (address - segment->address < segment->size)
            return segment;
    return NULL;
}

bool image_address_to_offset(const Image *image, uint64_t address, uint64_t *ret_offset) {
    const Extent *segment = find_segment(image, address);

    if (segment)
        *ret_offset = segment->offset + (address - segment->address);
    return segment;
}

size_t image_read_at(const Image *image, int fd, uint64_t address, void *buffer, size_t size) {
    const Extent *segment = find_segment(image, address);

    if (!segment)
        return 0;
    uint64_t within = address - segment->address;
    ssize_t n_read = pread(fd, buffer, MIN(size, segment->size - within), (off_t)(segment->offset + within));
    return MAX(n_read, 0);
}

static GBytes *load_compressed(int fd, const Extent *extent) {
    g_autoptr(Elf) elf = open_elf(fd);
    Elf_Scn *section = elf_getscn(elf, extent->index);
    GElf_Chdr header;

    if (!gelf_getchdr(section, &header) || header.ch_size > MAX_SECTION_BYTES || elf_compress(section, 0, 0) < 0)
        return NULL;
    const Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? g_bytes_new(data->d_buf, data->d_size) : NULL;
}

GBytes *image_load_section(const Image *image, int fd, SectionId id) {
    const Extent *extent = &image->sections[id];

    if (!extent->size || extent->size > MAX_SECTION_BYTES)
        return NULL;
    if (extent->is_compressed)
        return load_compressed(fd, extent);
    void *data = descriptor_load(fd, extent->offset, extent->size);
    return data ? g_bytes_new_take(data, extent->size) : NULL;
}
