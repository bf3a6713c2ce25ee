/*
 * Stack walks. The parts of an input are a sample, code, the call frame instructions of a CIE and an FDE, and a Go
 * function table. They become an ELF file that a process maps, and whose code is also that process's JIT code.
 */
#include <dwarf.h>
#include <elf.h>

#include "fuzz.h"
#include "unwinder.h"

enum {
    FILE_START = 0x400000,
    CODE_OFFSET = 0x200,  /* the file is the process's memory too, so this is also where the JIT code is */
    DESCRIBED_BYTES = 32, /* the FDE covers these, and the rules for the rest of the code must be deduced */
    STACK_START = 0x7000000,
    REGION_BYTES = 0x200, /* of each but the last */
    N_HEADERS = 5,
};

typedef struct {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    Elf64_Shdr sections[N_HEADERS];
    char names[64];
} Outline;

G_STATIC_ASSERT(sizeof(Outline) <= CODE_OFFSET);

static void append_entry(GByteArray *section, const void *head, uint32_t head_bytes, Cursor program) {
    uint32_t length = head_bytes + program.size;

    g_byte_array_append(section, (const uint8_t *)&length, sizeof length);
    g_byte_array_append(g_byte_array_append(section, head, head_bytes), program.data, program.size);
}

static GByteArray *make_eh_frame(Cursor *input, bool is_signal) {
    const uint8_t cie[] = {0, 0, 0, 0, 1, 'z', 'R', is_signal ? 'S' : 'B', 0, 1, 0x78, R_PC, 1, DW_EH_PE_udata4};
    GByteArray *section = g_byte_array_new();

    append_entry(section, cie, sizeof cie, fuzz_take_part(input));
    const uint32_t fde[] = {section->len + 4, FILE_START + CODE_OFFSET, DESCRIBED_BYTES, 0};
    append_entry(section, fde, 3 * sizeof *fde + 1, fuzz_take_part(input));
    return section;
}

static void add_section(GByteArray *file, Outline *outline, const char *name, Cursor bytes) {
    const char *found = memmem(outline->names, sizeof outline->names, name, strlen(name));

    outline->sections[outline->file.e_shnum++] =
        (Elf64_Shdr){found - outline->names, SHT_PROGBITS, 0, FILE_START + file->len, file->len, bytes.size};
    g_byte_array_append(file, bytes.data, bytes.size);
}

static int make_program(Cursor *input, bool is_signal) {
    g_autoptr(GByteArray) file = g_byte_array_set_size(g_byte_array_new(), CODE_OFFSET);
    Outline outline = {
        .file = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 ET_EXEC,
                 EM_X86_64,
                 EV_CURRENT,
                 .e_phoff = offsetof(Outline, segment),
                 .e_shoff = offsetof(Outline, sections),
                 .e_phnum = 1,
                 .e_shnum = 2,
                 .e_shstrndx = 1},
        .sections[1] = {.sh_type = SHT_STRTAB, .sh_offset = offsetof(Outline, names), .sh_size = sizeof outline.names},
        .names = "\0.text\0.eh_frame\0.gopclntab",
    };

    add_section(file, &outline, ".text", fuzz_take_part(input));
    g_autoptr(GByteArray) eh_frame = make_eh_frame(input, is_signal);
    add_section(file, &outline, ".eh_frame", cursor_make(eh_frame->data, eh_frame->len));
    add_section(file, &outline, ".gopclntab", fuzz_take_part(input));
    outline.segment = (Elf64_Phdr){PT_LOAD, .p_vaddr = FILE_START, .p_filesz = file->len};
    memcpy(memset(file->data, 0, CODE_OFFSET), &outline, sizeof outline);
    return fuzz_make_file(file->data, file->len);
}

/* Two bytes make a word that points somewhere, as a random one never would. */
static uint64_t take_word(Cursor *sample) {
    uint8_t sort = cursor_u8(sample), number = cursor_u8(sample);

    switch (sort % 8) {
    case 1:
        return FILE_START + CODE_OFFSET + number;
    case 2:
        return CODE_OFFSET + number;
    case 3:
        return STACK_START + number * sizeof(uint64_t);
    case 4:
        return 2 * FILE_START + number;
    case 5:
        return cursor_u64(sample);
    default:
        return (int8_t)number;
    }
}

static GArray *take_sample(Cursor *sample, struct record *record) {
    GArray *words = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    *record = (struct record){.time_ns = UINT64_MAX, .flags = cursor_u8(sample)}; /* later than its file */
    record->start_stack = take_word(sample);
    record->goroutine.sp = take_word(sample);
    record->goroutine.pc = take_word(sample);
    for (int i = 0; i < N_REGISTERS; i++)
        record->registers[i] = take_word(sample);
    while (cursor_left(sample))
        g_array_append_vals(words, &(uint64_t){take_word(sample)}, 1);
    for (size_t i = 0, used = 0; i < MAX_REGIONS; used += record->regions[i++].size_bytes) {
        size_t left = words->len * sizeof(uint64_t) - used;

        record->regions[i] =
            (struct stack_region){STACK_START + used, i + 1 < MAX_REGIONS ? MIN(left, REGION_BYTES) : left};
    }
    return words;
}

static Process *make_process(Cursor *input, bool is_signal, Catalog *catalog, Counters *counters) {
    Process *process = process_new(getpid(), catalog, counters);

    process->memory_fd = make_program(input, is_signal);
    process->next_read_ns = UINT64_MAX;
    mappings_add(process->mappings, (Mapping){{CODE_OFFSET, 2 * CODE_OFFSET}});
    mappings_add(process->mappings, (Mapping){{FILE_START, 2 * FILE_START},
                                              FILE_START,
                                              .file = catalog_open(catalog, process->memory_fd, "/program")});
    mappings_add(process->mappings,
                 (Mapping){{2 * FILE_START, 2 * FILE_START + 128}, .unopened = module_new("/gone", NULL, true)});
    return process;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Cursor input = cursor_make(bytes, size), sample = fuzz_take_part(&input);
    g_autoptr(Stack) first = stack_new(), second = stack_new();
    Unwinder *unwinder = unwinder_new();
    Counters counters = {0};
    Catalog *catalog = catalog_new(&counters);
    Process *process = make_process(&input, cursor_u8(&sample) % 2, catalog, &counters);
    struct record record;
    g_autoptr(GArray) words = take_sample(&sample, &record);
    /* Of the exact size, for the sanitizer. */
    g_autofree uint8_t *copy = g_memdup2(words->data, words->len * sizeof(uint64_t));

    /* The second walk is from the caches. */
    unwinder_walk(unwinder, &record, copy, process, &(Runtimes){0}, first);
    unwinder_walk(unwinder, &record, copy, process, &(Runtimes){0}, second);
    g_assert_cmpuint(first->n_frames, ==, second->n_frames);
    for (uint32_t i = 0; i < first->n_frames; i++)
        g_assert_cmpstr(first->frames[i]->lines[0].function->name, ==, second->frames[i]->lines[0].function->name);
    if (!first->is_complete)
        g_assert_true(g_str_has_prefix(first->frames[first->n_frames - 1]->lines[0].function->name, "[incomplete: "));
    process_free(process);
    catalog_free(catalog);
    unwinder_free(unwinder);
    return 0;
}
