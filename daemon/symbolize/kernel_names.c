#include "kernel_names.h"

#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "bpf_names.h"
#include "clock.h"
#include "descriptor.h"
#include "lock.h"
#include "sorted.h"
#include "table.h"

/* Reading kallsyms takes the kernel some 50 ms. */
#define MIN_RELOAD_INTERVAL_NS (10 * NS_PER_SECOND)

enum {
    PAGE_BYTES = 4096,
    MAX_PREAMBLE_BYTES = 64,
    MAX_CACHED_ADDRESSES = 3 << 14,
};

/* All code is within 4 GB of the top of the address space. */
typedef struct {
    uint32_t start;
    uint32_t name; /* in `text`; a module's name follows it */
} Row;

typedef struct {
    GArray *rows;
    GString *text;
    Table functions; /* frames, by row */
} Listing;

typedef struct {
    uint64_t modules;
    uint64_t programs;
} Signature;

struct KernelNames {
    GMutex lock;
    GThread *first_reader; /* works while the BPF programs load */
    Module *module;
    Frame *unknown;
    uint64_t core_start, core_end;
    uint64_t preamble; /* the address of the line before, if that was a preamble's */
    Listing core, loaded;
    Table core_frames; /* by address */
    BpfNames *programs;
    Signature listed, checked; /* of what was loaded at `read_ns`, and at `checked_ns` */
    uint64_t read_ns, checked_ns;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static void listing_clear(Listing *listing) {
    if (listing->rows) {
        g_array_unref(listing->rows);
        g_string_free(listing->text, TRUE);
    }
    table_clear(&listing->functions, frame_clear_slot);
}

static void listing_reset(Listing *listing) {
    listing_clear(listing);
    *listing = (Listing){g_array_new(FALSE, FALSE, sizeof(Row)), g_string_new(NULL), TABLE_OF(Frame *)};
}

static Signature take_signature(void) {
    g_autofree char *modules = descriptor_load_text(AT_FDCWD, "/proc/modules");
    uint64_t signature = 0;

    /* A line is "NAME SIZE USERS... ADDRESS". The users keep changing, and a new module can get an old one's address.
     */
    for (char *rest = modules, *line; (line = strsep(&rest, "\n"));) {
        size_t name_length = strcspn(line, " ");
        const char *address = strstr(line, " 0x");

        signature = XXH3_64bits_withSeed(line, name_length, signature + strtoull(line + name_length, NULL, 10));
        signature = table_mix(signature, address ? strtoull(address, NULL, 16) : 0);
    }
    return (Signature){signature, bpf_names_take_signature()};
}

static int compare_rows(const void *a, const void *b) {
    return SORTED_COMPARE(((const Row *)a)->start, ((const Row *)b)->start);
}

static void add_row(Listing *listing, uint64_t address, const char *name, const char *module) {
    g_array_append_vals(listing->rows, &(Row){(uint32_t)address, listing->text->len}, 1);
    g_string_append_len(listing->text, name, (gssize)strlen(name) + 1);
    if (module)
        g_string_append_len(listing->text, module, (gssize)strlen(module) + 1);
}

/* A line is "ADDRESS TYPE NAME", with "\t[MODULE]" after it outside the core. */
static void add_line(KernelNames *names, char *line, bool with_core) {
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);

    if (address >> 32 != UINT32_MAX || strlen(rest) < 4 || !strchr("tTwW", rest[1]))
        return;
    char *name = rest + 3;
    size_t length = strcspn(name, "\t\n");
    bool is_core = name[length] != '\t';
    name[length] = '\0';
    uint64_t start = address - names->preamble <= MAX_PREAMBLE_BYTES ? names->preamble : address;

    names->preamble = 0;
    if (is_core && g_str_equal(name, "_stext"))
        names->core_start = address;
    else if (is_core && g_str_equal(name, "_etext"))
        names->core_end = address;
    else if (g_str_has_prefix(name, "__pfx_") || g_str_has_prefix(name, "__cfi_"))
        names->preamble = address; /* nearly every function can have one, which counts as its start */
    else if (!is_core)
        add_row(&names->loaded, start, name, name + length + 1);
    else if (with_core && (!names->core_end || address < names->core_end)) /* the boot code after it is freed */
        add_row(&names->core, start, name, NULL);
}

static void read_kallsyms(KernelNames *names) {
    bool with_core = !names->core_end;
    g_autoptr(FILE) file = fopen("/proc/kallsyms", "re");
    char line[1024];

    names->listed = names->checked = take_signature();
    names->read_ns = clock_now_ns();
    if (with_core)
        listing_reset(&names->core);
    listing_reset(&names->loaded);
    /* Under kptr_restrict=2 every address is 0, and the frames stay unknown. */
    while (file && fgets_unlocked(line, sizeof line, file))
        add_line(names, line, with_core);
    if (with_core)
        g_array_sort(names->core.rows, compare_rows);
    g_array_sort(names->loaded.rows, compare_rows);
}

/* By the thread that is started for it, unless a sample comes first. */
static void read_once(KernelNames *names) {
    if (names->core.rows)
        return;
    read_kallsyms(names);
    names->read_ns = 0; /* the first change need not wait */
}

static void *read_first(void *names) {
    LOCK_SCOPE(&((KernelNames *)names)->lock);

    read_once(names);
    return NULL;
}

KernelNames *kernel_names_new(void) {
    KernelNames *names = g_new0(KernelNames, 1);

    g_mutex_init(&names->lock);
    names->module = module_new("[kernel]", NULL, false);
    names->unknown = frame_new_plain(names->module, "[unknown kernel code]", false);
    names->core_frames = TABLE_OF(Frame *);
    names->programs = bpf_names_new(names->module);
    names->first_reader = g_thread_new("kallsyms", read_first, names);
    return names;
}

void kernel_names_free(KernelNames *names) {
    if (!names)
        return;
    g_thread_join(names->first_reader);
    table_clear(&names->core_frames, NULL);
    listing_clear(&names->core);
    listing_clear(&names->loaded);
    bpf_names_free(names->programs);
    frame_unref(names->unknown);
    module_unref(names->module);
    g_mutex_clear(&names->lock);
    g_free(names);
}

static const char *module_of(const Listing *listing, const Row *row) {
    const char *name = listing->text->str + row->name;

    return name + strlen(name) + 1;
}

static const Row *find_row(const KernelNames *names, const Listing *listing, uint64_t address) {
    const Row *rows = (const Row *)listing->rows->data;
    size_t n_below = SORTED_COUNT(listing->rows->len, i, rows[i].start <= (uint32_t)address);

    if (!n_below || address >> 32 != UINT32_MAX)
        return NULL;
    /* Symbols have no sizes, and what lies past the last of a module is not that module's. */
    const Row *row = &rows[n_below - 1];
    if (listing == &names->loaded && (uint32_t)address - row->start >= PAGE_BYTES &&
        (n_below == listing->rows->len || !g_str_equal(module_of(listing, row), module_of(listing, row + 1))))
        return NULL;
    return row;
}

static Frame *name_row(KernelNames *names, Listing *listing, const Row *row) {
    if (!row)
        return names->unknown;
    Frame **frame = table_add(&listing->functions, row->name);

    if (!*frame)
        *frame = frame_new_plain(names->module, listing->text->str + row->name, true);
    return *frame;
}

static bool is_in_core(const KernelNames *names, uint64_t address) {
    return address >= names->core_start && address < names->core_end;
}

static Frame *find_in_core(KernelNames *names, uint64_t address) {
    Frame **cached = table_find(&names->core_frames, address);

    if (cached)
        return *cached;
    if (names->core_frames.n_entries >= MAX_CACHED_ADDRESSES)
        table_clear(&names->core_frames, NULL);
    cached = table_add_new(&names->core_frames, address);
    return *cached = name_row(names, &names->core, find_row(names, &names->core, address));
}

/* kallsyms also lists generated code, as if it were a module's. */
static bool is_of_module(const Listing *listing, const Row *row) {
    return row && !g_str_has_prefix(module_of(listing, row), "[bpf]") &&
           !g_str_has_prefix(module_of(listing, row), "[__builtin__");
}

/* Programs come and go all the time. They bring trampolines, which only kallsyms names, but change no module. */
static bool is_current(const KernelNames *names, const Row *row) {
    return names->checked.modules == names->listed.modules &&
           (names->checked.programs == names->listed.programs || is_of_module(&names->loaded, row));
}

static Frame *find_loaded(KernelNames *names, uint64_t address, uint64_t time_ns) {
    Frame *frame = bpf_names_find(names->programs, address, time_ns);

    if (!frame && time_ns > names->checked_ns) {
        names->checked_ns = clock_now_ns();
        names->checked = take_signature();
        bpf_names_update(names->programs, names->checked.programs);
        frame = bpf_names_find(names->programs, address, time_ns);
    }
    if (frame)
        return frame;
    const Row *row = find_row(names, &names->loaded, address);
    if (is_current(names, row))
        return name_row(names, &names->loaded, row);
    if (names->checked_ns < names->read_ns + MIN_RELOAD_INTERVAL_NS)
        return names->unknown;
    read_kallsyms(names);
    return name_row(names, &names->loaded, find_row(names, &names->loaded, address));
}

/* Until kallsyms has been read, that is every address. */
static Frame *find_outside_core(KernelNames *names, uint64_t address, uint64_t time_ns, Stack *stack) {
    read_once(names);
    if (is_in_core(names, address))
        return find_in_core(names, address);
    return names->core_end ? stack_hold(stack, frame_ref(find_loaded(names, address, time_ns))) : names->unknown;
}

void kernel_names_push(KernelNames *names, const uint64_t *addresses, size_t n_addresses, uint64_t time_ns,
                       Stack *stack) {
    LOCK_SCOPE(&names->lock);

    for (size_t i = 0; i < n_addresses; i++) {
        uint64_t address = addresses[i] - (i > 0);

        stack_push(stack, is_in_core(names, address) ? find_in_core(names, address)
                                                     : find_outside_core(names, address, time_ns, stack));
    }
}
