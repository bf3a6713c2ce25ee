#include "kernel_names.h"

#include <bpf/bpf.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "clock.h"
#include "descriptor.h"
#include "lock.h"
#include "ranges.h"
#include "sorted.h"
#include "table.h"

/* Reading kallsyms takes the kernel some 50 ms. */
#define MIN_RELOAD_INTERVAL_NS (10 * NS_PER_SECOND)

enum {
    PAGE_BYTES = 4096,
    MAX_PROGRAM_FUNCTIONS = 256, /* the kernel's own limit */
};

/* All code is within 4 GB of the top of the address space. */
typedef struct {
    uint32_t start;
    uint32_t name; /* in `text`; a module's name follows it */
} Row;

typedef struct {
    GArray *rows;
    GString *text;
    Table frames;    /* by address */
    Table functions; /* frames, by row */
} Listing;

typedef struct {
    Range range;
    uint32_t program;
} BpfFunction;

struct KernelNames {
    GMutex lock;
    GThread *first_reader; /* works while the BPF programs load */
    Module *module;
    Frame *unknown;
    uint64_t core_start, core_end;
    Listing core, loaded;
    GArray *bpf_functions; /* in `loaded`, as ranges */
    uint64_t signature;    /* of the modules and programs in `loaded` */
    uint64_t read_ns, checked_ns;
    bool is_current;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static void listing_clear(Listing *listing) {
    if (listing->rows) {
        g_array_unref(listing->rows);
        g_string_free(listing->text, TRUE);
    }
    table_clear(&listing->frames, NULL);
    table_clear(&listing->functions, frame_clear_slot);
}

static void listing_reset(Listing *listing) {
    listing_clear(listing);
    *listing =
        (Listing){g_array_new(FALSE, FALSE, sizeof(Row)), g_string_new(NULL), TABLE_OF(Frame *), TABLE_OF(Frame *)};
}

static uint64_t take_signature(void) {
    g_autofree char *modules = descriptor_load_text(AT_FDCWD, "/proc/modules");
    uint64_t signature = 0;

    /* Each line ends in the module's address. The counts of users before that keep changing. */
    for (const char *address = modules; address && (address = strstr(address, " 0x")); address++)
        signature = XXH3_64bits_withSeed(address, strcspn(address, "\n"), signature);
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;)
        signature = XXH3_64bits_withSeed(&id, sizeof id, signature);
    return signature;
}

static int compare_rows(const void *a, const void *b) {
    return SORTED_COMPARE(((const Row *)a)->start, ((const Row *)b)->start);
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
    if (is_core && g_str_equal(name, "_stext"))
        names->core_start = address;
    else if (is_core && g_str_equal(name, "_etext"))
        names->core_end = address;
    else if ((with_core || !is_core) && !g_str_has_prefix(name, "__pfx_")) {
        Listing *listing = is_core ? &names->core : &names->loaded;
        const char *module = is_core ? "" : name + length + 1;

        g_array_append_vals(listing->rows, &(Row){(uint32_t)address, listing->text->len}, 1);
        g_string_append_len(listing->text, name, (gssize)length + 1);
        g_string_append_len(listing->text, module, is_core ? 0 : (gssize)strlen(module) + 1);
    }
}

static void hold_nothing(void *function) {
}

static void list_bpf_functions(GArray *functions) {
    uint64_t starts[MAX_PROGRAM_FUNCTIONS] = {0};
    uint32_t sizes[MAX_PROGRAM_FUNCTIONS] = {0};

    g_array_set_size(functions, 0);
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        struct bpf_prog_info info = {.nr_jited_ksyms = MAX_PROGRAM_FUNCTIONS,
                                     .nr_jited_func_lens = MAX_PROGRAM_FUNCTIONS,
                                     .jited_ksyms = (uintptr_t)starts,
                                     .jited_func_lens = (uintptr_t)sizes};
        scoped_fd fd = bpf_prog_get_fd_by_id(id);

        /* The kernel clears the pointers if it keeps addresses secret. */
        if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof info}) < 0 || !info.jited_ksyms)
            continue;
        for (uint32_t i = 0; i < MIN(info.nr_jited_ksyms, MAX_PROGRAM_FUNCTIONS) && sizes[i]; i++)
            ranges_add(functions, &(BpfFunction){{starts[i], starts[i] + sizes[i]}, id}, hold_nothing);
    }
}

static void read_kallsyms(KernelNames *names) {
    bool with_core = !names->core_end;
    g_autoptr(FILE) file = fopen("/proc/kallsyms", "re");
    char line[1024];

    names->signature = take_signature();
    list_bpf_functions(names->bpf_functions);
    names->read_ns = names->checked_ns = clock_now_ns();
    names->is_current = true;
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

static void *read_first(void *names) {
    read_kallsyms(names);
    ((KernelNames *)names)->read_ns = 0; /* it may lack the daemon's own programs */
    return NULL;
}

KernelNames *kernel_names_new(void) {
    KernelNames *names = g_new0(KernelNames, 1);

    g_mutex_init(&names->lock);
    names->module = module_new("[kernel]", NULL, false);
    names->unknown = frame_new_plain(names->module, "[unknown kernel code]", false);
    names->bpf_functions = g_array_new(FALSE, FALSE, sizeof(BpfFunction));
    names->first_reader = g_thread_new("kallsyms", read_first, names);
    return names;
}

void kernel_names_free(KernelNames *names) {
    if (!names)
        return;
    g_clear_pointer(&names->first_reader, g_thread_join);
    listing_clear(&names->core);
    listing_clear(&names->loaded);
    g_array_unref(names->bpf_functions);
    frame_unref(names->unknown);
    module_unref(names->module);
    g_mutex_clear(&names->lock);
    g_free(names);
}

/* Programs come and go all the time, but the names of one that stays do not change with them. */
static bool is_in_known_program(const KernelNames *names, uint64_t address) {
    const BpfFunction *function = ranges_find(names->bpf_functions, address);
    uint32_t id;

    return function && bpf_prog_get_next_id(function->program - 1, &id) == 0 && id == function->program;
}

static bool check_loaded(KernelNames *names, uint64_t address, uint64_t time_ns) {
    if (is_in_known_program(names, address))
        return true;
    if (time_ns > names->checked_ns) {
        names->checked_ns = clock_now_ns();
        names->is_current = take_signature() == names->signature;
    }
    if (!names->is_current && names->checked_ns - names->read_ns >= MIN_RELOAD_INTERVAL_NS)
        read_kallsyms(names);
    return names->is_current;
}

static const char *module_of(const Listing *listing, const Row *row) {
    const char *name = listing->text->str + row->name;

    return name + strlen(name) + 1;
}

static Frame *look_up(KernelNames *names, Listing *listing, uint64_t address) {
    const Row *rows = (const Row *)listing->rows->data;
    size_t n_below = SORTED_COUNT(listing->rows->len, i, rows[i].start <= (uint32_t)address);

    if (!n_below || address >> 32 != UINT32_MAX)
        return names->unknown;
    /* Symbols have no sizes, and what lies past the last of a module is not that module's. */
    const Row *row = &rows[n_below - 1];
    if (listing == &names->loaded && (uint32_t)address - row->start >= PAGE_BYTES &&
        (n_below == listing->rows->len || !g_str_equal(module_of(listing, row), module_of(listing, row + 1))))
        return names->unknown;

    Frame **frame = table_add(&listing->functions, n_below);
    if (!*frame)
        *frame = frame_new_plain(names->module, listing->text->str + row->name, true);
    return *frame;
}

static Frame *find_frame(KernelNames *names, Listing *listing, uint64_t address) {
    Frame **cached = table_add(&listing->frames, address);

    if (!*cached)
        *cached = look_up(names, listing, address);
    return *cached;
}

void kernel_names_push(KernelNames *names, const uint64_t *addresses, size_t n_addresses, uint64_t time_ns,
                       Stack *stack) {
    if (!n_addresses)
        return;
    LOCK_SCOPE(&names->lock);
    g_clear_pointer(&names->first_reader, g_thread_join);
    for (size_t i = 0; i < n_addresses; i++) {
        uint64_t address = addresses[i] - (i > 0);
        Frame *frame = names->unknown;

        if (address >= names->core_start && address < names->core_end)
            frame = find_frame(names, &names->core, address);
        else if (names->core_end && check_loaded(names, address, time_ns))
            frame = stack_hold(stack, frame_ref(find_frame(names, &names->loaded, address)));
        stack_push(stack, frame);
    }
}
