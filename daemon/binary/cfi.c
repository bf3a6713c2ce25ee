#include "cfi.h"

#include <dwarf.h>

#include "cfi_program.h"
#include "descriptor.h"
#include "sorted.h"

enum {
    USUAL_ENTRY_BYTES = 256,
    MAX_ENTRY_BYTES = 1 << 20,
    N_RECENT = 512,
    MAX_RECENT_BYTES = 1024,
};

/* As in .eh_frame_hdr. Both count from the base. */
typedef struct {
    int32_t start;
    int32_t entry;
} IndexRow;

typedef struct {
    uint8_t *bytes;
    uint64_t address;
    CfiEntry entry;
} LoadedEntry;

struct Cfi {
    uint64_t code_base;
    uint64_t entry_base;
    IndexRow *rows;
    size_t n_rows;
    GBytes *debug_frame;
    LoadedEntry cies[2]; /* most functions share one for C and one for C++ */
    size_t n_recent;
    LoadedEntry *recent; /* by row. Samples keep finding new places in the same few functions. */
};

void cfi_free(Cfi *cfi) {
    if (!cfi)
        return;
    g_free(cfi->rows);
    g_free(cfi->cies[0].bytes);
    g_free(cfi->cies[1].bytes);
    for (size_t i = 0; i < cfi->n_recent; i++)
        g_free(cfi->recent[i].bytes);
    g_free(cfi->recent);
    g_bytes_unref(cfi->debug_frame);
    g_free(cfi);
}

size_t cfi_size_bytes(const Cfi *cfi) {
    return cfi ? cfi->n_rows * sizeof *cfi->rows + (cfi->debug_frame ? g_bytes_get_size(cfi->debug_frame) : 0) : 0;
}

static Cfi *load_linker_index(const Extent *section, int fd) {
    uint8_t bytes[20];
    Cursor header = cursor_make(bytes, MIN(sizeof bytes, section->size));

    if (descriptor_read(fd, section->offset, bytes, header.size) < 0 || cursor_u8(&header) != 1)
        return NULL;
    uint8_t pointer_encoding = cursor_u8(&header);
    uint8_t count_encoding = cursor_u8(&header);
    if (cursor_u8(&header) != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return NULL;
    cfi_read_pointer(&header, pointer_encoding, 0);
    uint64_t n_rows = cfi_read_pointer(&header, count_encoding, 0);
    if (header.failed || n_rows > MIN(section->size, MAX_SECTION_BYTES) / sizeof(IndexRow))
        return NULL;
    IndexRow *rows = descriptor_load(fd, section->offset + header.position, n_rows * sizeof *rows);
    if (!rows)
        return NULL;
    return g_memdup2(&(Cfi){section->address, section->address, rows, n_rows}, sizeof(Cfi));
}

static bool open_within(GBytes *section, uint64_t base, uint64_t address, bool is_debug_frame, CfiEntry *entry) {
    Cursor bytes = cursor_make(g_bytes_get_data(section, NULL), g_bytes_get_size(section));

    cursor_seek(&bytes, address - base);
    return cfi_entry_open(cursor_split(&bytes, cursor_left(&bytes)), address, is_debug_frame, entry);
}

static int compare_rows(const void *a, const void *b) {
    return SORTED_COMPARE(((const IndexRow *)a)->start, ((const IndexRow *)b)->start);
}

static Cfi *build_index(const Image *image, int fd, SectionId id) {
    g_autoptr(GBytes) section = image_load_section(image, fd, id);
    bool is_debug_frame = id == SECTION_DEBUG_FRAME;
    uint64_t base = is_debug_frame ? 0 : image->sections[id].address;
    uint64_t code_base = image->segments[0].address;
    CfiEntry entry, common;

    if (!section)
        return NULL;
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(IndexRow));
    for (uint64_t address = base; open_within(section, base, address, is_debug_frame, &entry); address = entry.next) {
        Cie cie;
        Fde fde;

        /* The entry of a function that the linker dropped starts at 0. */
        if (!entry.is_cie && open_within(section, base, entry.cie, is_debug_frame, &common) &&
            cfi_entry_parse_cie(&common, &cie) && cfi_entry_parse_fde(&entry, &cie, &fde) && fde.start && fde.size &&
            fde.start - code_base <= INT32_MAX)
            g_array_append_vals(rows, &(IndexRow){(int32_t)(fde.start - code_base), (int32_t)(address - base)}, 1);
    }
    g_array_sort(rows, compare_rows);

    Cfi *cfi = g_new0(Cfi, 1);
    cfi->code_base = code_base;
    cfi->entry_base = base;
    cfi->n_rows = rows->len;
    cfi->rows = (IndexRow *)g_array_free(rows, FALSE);
    cfi->debug_frame = is_debug_frame ? g_steal_pointer(&section) : NULL;
    return cfi;
}

Cfi *cfi_load_eh_frame(const Image *image, int fd) {
    Cfi *cfi = load_linker_index(&image->sections[SECTION_EH_FRAME_HDR], fd);

    return cfi ? cfi : build_index(image, fd, SECTION_EH_FRAME);
}

Cfi *cfi_load_debug_frame(const Image *image, int fd) {
    return build_index(image, fd, SECTION_DEBUG_FRAME);
}

static bool load_entry(const Cfi *cfi, const Image *image, int fd, uint64_t address, LoadedEntry *loaded) {
    if (cfi->debug_frame)
        return open_within(cfi->debug_frame, 0, address, true, &loaded->entry);
    if (loaded->bytes && loaded->address == address)
        return true;

    g_clear_pointer(&loaded->bytes, g_free);
    g_autofree uint8_t *bytes = g_malloc(USUAL_ENTRY_BYTES);
    size_t n_read = image_read_at(image, fd, address, bytes, USUAL_ENTRY_BYTES);
    uint64_t size = cfi_entry_size(cursor_make(bytes, n_read));
    if (size > n_read && size <= MAX_ENTRY_BYTES) {
        bytes = g_realloc(bytes, size);
        n_read = image_read_at(image, fd, address, bytes, size);
    }
    if (size && size < n_read)
        bytes = g_realloc(bytes, n_read = size);
    if (!cfi_entry_open(cursor_make(bytes, n_read), address, false, &loaded->entry))
        return false;
    loaded->address = address;
    loaded->bytes = g_steal_pointer(&bytes);
    return true;
}

/* How many functions start at or below an address. */
static size_t count_up_to(const Cfi *cfi, uint64_t address) {
    int64_t wanted = (int64_t)(address - cfi->code_base);

    return SORTED_COUNT(cfi->n_rows, i, cfi->rows[i].start <= wanted);
}

bool cfi_find(Cfi *cfi, const Image *image, int fd, uint64_t address, CfiResult *result) {
    size_t n_below = cfi ? count_up_to(cfi, address) : 0;
    Cie cie;
    Fde fde;

    if (!n_below)
        return false;
    if (!cfi->recent) {
        cfi->n_recent = MIN(cfi->n_rows / 16 + 1, N_RECENT);
        cfi->recent = g_new0(LoadedEntry, cfi->n_recent);
    }
    LoadedEntry *own = &cfi->recent[n_below % cfi->n_recent];
    if (!load_entry(cfi, image, fd, cfi->entry_base + cfi->rows[n_below - 1].entry, own))
        return false;
    if (cfi->cies[0].address != own->entry.cie) {
        LoadedEntry older = cfi->cies[1];

        cfi->cies[1] = cfi->cies[0];
        cfi->cies[0] = older;
    }
    bool found = load_entry(cfi, image, fd, own->entry.cie, cfi->cies) &&
                 cfi_entry_parse_cie(&cfi->cies[0].entry, &cie) && cfi_entry_parse_fde(&own->entry, &cie, &fde) &&
                 address - fde.start < fde.size;
    if (found) {
        result->start = fde.start;
        result->end = fde.start + fde.size;
        result->rule = cfi_program_run(&cie, &fde, address, &result->full);
    }
    if (own->entry.body.size > MAX_RECENT_BYTES)
        g_clear_pointer(&own->bytes, g_free);
    return found;
}

uint64_t cfi_next_start(const Cfi *cfi, uint64_t address) {
    size_t next = cfi ? count_up_to(cfi, address) : 0;

    return cfi && next < cfi->n_rows ? cfi->code_base + cfi->rows[next].start : UINT64_MAX;
}
