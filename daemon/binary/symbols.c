#include "symbols.h"

#include <elf.h>

#include "descriptor.h"
#include "frame.h"
#include "sorted.h"

enum {
    ENTRIES_A_READ = 2048,
    MAX_ALIASES = 16,
    MAX_NESTED = 16, /* labels within a function that are passed over to find it */
    RADIX_BITS = 11,
};

typedef struct {
    uint32_t start; /* from the base */
    uint32_t size : 31;
    uint32_t is_local : 1;
    uint32_t name;
} Row;

struct Symbols {
    uint64_t base;
    Row *rows;
    size_t n_rows;
    Extent names_in_file;
    GBytes *names; /* or NULL */
};

static bool is_function(const Elf64_Sym *entry, const Image *image) {
    const Extent *text = &image->sections[SECTION_TEXT];
    int type = ELF64_ST_TYPE(entry->st_info);

    /* Functions written in assembly often have no type. */
    return entry->st_shndx != SHN_UNDEF && entry->st_name &&
           (type == STT_FUNC || type == STT_GNU_IFUNC ||
            (type == STT_NOTYPE && entry->st_value - text->address < text->size));
}

static GArray *read_rows(const Image *image, int fd, const Extent *table, uint64_t base) {
    g_autofree Elf64_Sym *entries = g_new(Elf64_Sym, ENTRIES_A_READ);
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));
    size_t n_entries = MIN(table->size, MAX_SECTION_BYTES) / sizeof *entries;

    for (size_t first = 0; first < n_entries; first += ENTRIES_A_READ) {
        size_t n_read = MIN(ENTRIES_A_READ, n_entries - first);

        if (descriptor_read(fd, table->offset + first * sizeof *entries, entries, n_read * sizeof *entries) < 0)
            break;
        for (const Elf64_Sym *entry = entries; entry < entries + n_read; entry++) {
            Row row = {entry->st_value - base, MIN(entry->st_size, INT32_MAX),
                       ELF64_ST_BIND(entry->st_info) == STB_LOCAL, entry->st_name};

            if (is_function(entry, image) && entry->st_value - base <= UINT32_MAX)
                g_array_append_val(rows, row);
        }
    }
    return rows;
}

/* A radix sort, in a fifth of qsort's time: the first sample of a large program waits for it. */
static Row *sort_rows(Row *rows, size_t n_rows) {
    Row *other = g_new(Row, n_rows);

    for (unsigned shift = 0; shift < 32; shift += RADIX_BITS) {
        uint32_t next[(1 << RADIX_BITS) + 1] = {0};
        uint32_t mask = (1 << RADIX_BITS) - 1;
        Row *sorted = other;

        for (size_t i = 0; i < n_rows; i++)
            next[(rows[i].start >> shift & mask) + 1]++;
        for (size_t digit = 1; digit <= mask; digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < n_rows; i++)
            sorted[next[rows[i].start >> shift & mask]++] = rows[i];
        other = rows;
        rows = sorted;
    }
    g_free(other);
    return rows;
}

Symbols *symbols_load(const Image *image, int fd, SectionId table, bool keep_names) {
    SectionId names = table == SECTION_SYMTAB ? SECTION_STRTAB : SECTION_DYNSTR;
    Symbols symbols = {.base = image->segments[0].address, .names_in_file = image->sections[names]};

    if (!image->is_native || !image->sections[table].size)
        return NULL;
    if (keep_names && !(symbols.names = image_load_section(image, fd, names)))
        return NULL;
    GArray *rows = read_rows(image, fd, &image->sections[table], symbols.base);
    symbols.n_rows = rows->len;
    symbols.rows = sort_rows((Row *)g_array_free(rows, FALSE), symbols.n_rows);
    return g_memdup2(&symbols, sizeof symbols);
}

void symbols_free(Symbols *symbols) {
    if (!symbols)
        return;
    g_bytes_unref(symbols->names);
    g_free(symbols->rows);
    g_free(symbols);
}

size_t symbols_size_bytes(const Symbols *symbols) {
    return symbols ? symbols->n_rows * sizeof(Row) + (symbols->names ? g_bytes_get_size(symbols->names) : 0) : 0;
}

bool symbols_find(const Symbols *symbols, uint64_t address, Symbol *symbol) {
    if (!symbols || address < symbols->base)
        return false;
    uint64_t wanted = address - symbols->base;
    size_t n_below = SORTED_COUNT(symbols->n_rows, i, symbols->rows[i].start <= wanted);

    for (size_t i = n_below; i > 0 && n_below - i < MAX_NESTED; i--) {
        const Row *row = &symbols->rows[i - 1];

        if (wanted - row->start < row->size) {
            *symbol = (Symbol){symbols->base + row->start, row->size, i - 1};
            return true;
        }
    }
    if (!n_below || symbols->rows[n_below - 1].size)
        return false;
    *symbol = (Symbol){symbols->base + symbols->rows[n_below - 1].start, 0, n_below - 1};
    return true;
}

static char *read_name(const Symbols *symbols, int fd, uint32_t offset) {
    size_t size = symbols->names ? g_bytes_get_size(symbols->names) : symbols->names_in_file.size;

    if (offset >= size)
        return NULL;
    size_t max_length = MIN(size - offset, MAX_NAME_BYTES);
    if (symbols->names)
        return g_strndup((const char *)g_bytes_get_data(symbols->names, NULL) + offset,
                         strnlen((const char *)g_bytes_get_data(symbols->names, NULL) + offset, max_length));
    return descriptor_load_string(fd, symbols->names_in_file.offset + offset, max_length);
}

char *symbols_name(const Symbols *symbols, int fd, const Symbol *symbol) {
    g_autofree char *best = NULL;
    size_t best_rank = SIZE_MAX;

    for (size_t i = 0; i <= symbol->index && i < MAX_ALIASES; i++) {
        const Row *row = &symbols->rows[symbol->index - i];

        if (symbols->base + row->start != symbol->start)
            break;
        g_autofree char *name = row->size == symbol->size ? read_name(symbols, fd, row->name) : NULL;
        if (!name || !*name)
            continue;
        /* An obsolete version has one '@', and the current one two. */
        char *version = strchr(name + 1, '@');
        bool is_obsolete = version && version[1] != '@';
        if (version)
            *version = '\0';
        size_t rank = strspn(name, "_") << 18 | row->is_local << 17 | is_obsolete << 16 | strlen(name);
        if (rank < best_rank) {
            best_rank = rank;
            g_free(best);
            best = g_steal_pointer(&name);
        }
    }
    return g_steal_pointer(&best);
}
