#include "survey.h"

#include "cfi.h"
#include "debug_file.h"
#include "deduce.h"
#include "demangle_name.h"
#include "descriptor.h"
#include "go_table.h"
#include "headroom.h"
#include "instruction_x86_64.h"
#include "log.h"
#include "plt.h"
#include "symbols.h"
#include "table.h"

enum {
    MAX_DEDUCED_INSTRUCTIONS = 4000,
    N_SYMBOL_TABLES = 2,
};

struct Survey {
    Image image;
    Module *module;
    bool is_damaged;
    bool has_own_tables;
    bool is_loaded; /* those of its debug file too */
    Cfi *eh_frame;
    Cfi *debug_frame;
    GoTable *go;
    Symbols *symbols[N_SYMBOL_TABLES]; /* the fullest there is, and the dynamic ones */
    Table functions;                   /* by their start */
    size_t functions_bytes;
};

Survey *survey_new(int fd, const char *path, Counters *counters) {
    g_autofree Survey *survey = g_new0(Survey, 1);

    int r = image_read(fd, &survey->image);
    if (r == -ENOEXEC)
        return NULL;
    if (survey->image.has_further_segments)
        log_warning("%s has more than %d loadable segments, and code in the others has no names", path, MAX_SEGMENTS);
    if (r < 0) {
        counters_add(counters, COUNTER_FILES_DAMAGED, 1);
        log_warning("%s is a damaged ELF file, so its functions may have no names (install or build it again)", path);
    }
    survey->is_damaged = r < 0;
    survey->module = module_new(path, survey->image.build_id, true);
    survey->module->stamp = descriptor_stamp(fd);
    survey->functions = TABLE_OF(Function *);
    return g_steal_pointer(&survey);
}

void survey_free(Survey *survey) {
    if (!survey)
        return;
    table_clear(&survey->functions, function_clear_slot);
    for (int i = 0; i < N_SYMBOL_TABLES; i++)
        symbols_free(survey->symbols[i]);
    go_table_free(survey->go);
    cfi_free(survey->debug_frame);
    cfi_free(survey->eh_frame);
    module_unref(survey->module);
    g_free(survey);
}

Module *survey_module(const Survey *survey) {
    return survey->module;
}

bool survey_is_damaged(const Survey *survey) {
    return survey->is_damaged;
}

bool survey_is_loaded(const Survey *survey) {
    return survey->is_loaded;
}

size_t survey_size_bytes(const Survey *survey) {
    return sizeof *survey + cfi_size_bytes(survey->eh_frame) + cfi_size_bytes(survey->debug_frame) +
           symbols_size_bytes(survey->symbols[0]) + symbols_size_bytes(survey->symbols[1]) +
           table_size_bytes(&survey->functions) + survey->functions_bytes;
}

static void load_stripped_parts(Survey *survey, const Access *access) {
    scoped_fd root_fd = access->open_root(access->context);
    Image debug;
    scoped_fd fd = debug_file_open(&survey->image, access->fd, survey->module->path, root_fd, &debug);

    if (fd < 0) {
        fd = debug_file_open_embedded(&survey->image, access->fd, &debug);
        survey->symbols[1] = symbols_load(&survey->image, access->fd, SECTION_DYNSYM, false);
    }
    if (fd < 0)
        return;
    /* Its own sections and segments are hollow. */
    debug.segments[0] = survey->image.segments[0];
    debug.sections[SECTION_TEXT] = survey->image.sections[SECTION_TEXT];
    survey->symbols[0] = symbols_load(&debug, fd, SECTION_SYMTAB, true);
    if (!survey->debug_frame)
        survey->debug_frame = cfi_load_debug_frame(&debug, fd);
}

static void load_own_tables(Survey *survey, int fd) {
    const Image *image = &survey->image;

    survey->has_own_tables = true;
    survey->eh_frame = cfi_load_eh_frame(image, fd);
    survey->go = go_table_load(image, fd);
    if (!survey->go)
        survey->debug_frame = cfi_load_debug_frame(image, fd);
    survey->symbols[0] = symbols_load(image, fd, SECTION_SYMTAB, false);
}

static void load(Survey *survey, const Access *access) {
    if (survey->image.is_native && !survey->has_own_tables)
        load_own_tables(survey, access->fd);
    bool is_stripped = survey->image.is_native && !survey->symbols[0];
    /* Without descriptors, a debug file would seem not to be there. */
    survey->is_loaded = !is_stripped || headroom_is_enough();
    if (is_stripped && survey->is_loaded)
        load_stripped_parts(survey, access);
}

static Function *cached_function(const Survey *survey, uint64_t start) {
    Function **function = table_find(&survey->functions, start);

    return function ? function_ref(*function) : NULL;
}

static Function *cache_function(Survey *survey, uint64_t start, const char *symbol, const char *suffix) {
    Function *function = cached_function(survey, start);

    if (function)
        return function;
    g_autofree char *demangled = demangle_name(symbol);
    g_autofree char *name = g_strconcat(demangled, suffix, NULL);
    function = function_new(name, *suffix ? NULL : symbol, NULL, true);
    *(Function **)table_add(&survey->functions, start) = function_ref(function);
    survey->functions_bytes += function_size_bytes(function);
    return function;
}

/* `*start` is the function's start by the unwind table, or 0, and becomes the symbol's. */
static Function *find_by_symbol(Survey *survey, int fd, uint64_t address, uint64_t *start) {
    for (int i = 0; i < N_SYMBOL_TABLES; i++) {
        Symbol symbol;

        if (!symbols_find(survey->symbols[i], address, &symbol))
            continue;
        /* A symbol with no size reaches only as far as nothing speaks against it, and a partial table cannot tell. */
        bool is_whole = i == 0 && !survey->symbols[1];
        if (!symbol.size &&
            (*start ? symbol.start < *start : !is_whole || cfi_next_start(survey->eh_frame, symbol.start) <= address))
            continue;
        Function *function = cached_function(survey, symbol.start);
        g_autofree char *name = function ? NULL : symbols_name(survey->symbols[i], fd, &symbol);
        if (function || name) {
            *start = symbol.start;
            return function ? function : cache_function(survey, symbol.start, name, "");
        }
    }
    return NULL;
}

static Function *find_plt_stub(Survey *survey, int fd, uint64_t address) {
    PltStub stub;

    if (!plt_find(&survey->image, fd, address, &stub))
        return NULL;
    g_autofree char *target = stub.target;
    g_autoptr(Function) resolver =
        target ? NULL : find_by_symbol(survey, fd, stub.resolver, &(uint64_t){stub.resolver});
    return target || resolver ? cache_function(survey, stub.start, target ? target : resolver->name, "@plt") : NULL;
}

typedef struct {
    const Image *image;
    int fd;
} FileCode;

static size_t read_code(void *context, uint64_t address, void *buffer, size_t size) {
    const FileCode *code = context;

    return image_read_at(code->image, code->fd, address, buffer, size);
}

/* What the bytes around a return address say of it. */
static uint8_t inspect_return(const Survey *survey, int fd, uint64_t address) {
    uint8_t bytes[MAX_CALL_BYTES + MAX_INSTRUCTION_BYTES];
    size_t n_read = image_read_at(&survey->image, fd, address - MAX_CALL_BYTES, bytes, sizeof bytes);

    if (n_read < MAX_CALL_BYTES)
        return 0;
    if (instruction_is_sigreturn(bytes + MAX_CALL_BYTES, n_read - MAX_CALL_BYTES))
        return RULE_SIGRETURN;
    return instruction_ends_in_call(bytes, MAX_CALL_BYTES) ? RULE_AFTER_CALL : 0;
}

static void find_cfi(Survey *survey, int fd, uint64_t address, CfiResult *cfi) {
    if (!cfi_find(survey->eh_frame, &survey->image, fd, address, cfi) &&
        !cfi_find(survey->debug_frame, &survey->image, fd, address, cfi))
        *cfi = (CfiResult){0};
}

static Function *examine(Survey *survey, int fd, uint64_t address, Arrival arrival, Rule *rule, FullRule *full) {
    bool is_return = arrival != ARRIVAL_INTERRUPT;
    uint8_t flags = 0;
    Function *function;
    CfiResult cfi = {0};
    GoFunction go;

    find_cfi(survey, fd, address, &cfi);
    /* A return into the middle of an ordinary function is what it seems to be. */
    if (arrival == ARRIVAL_GUESS || (is_return && (cfi.end <= address + 1 || (cfi.rule.flags & RULE_SIGNAL)))) {
        flags = inspect_return(survey, fd, address + 1);
        /* An address that was pushed, not left by a call, is the start of what it belongs to. */
        if (!flags && cfi_next_start(survey->eh_frame, address) == address + 1)
            flags = RULE_TRAMPOLINE;
    }
    if (flags & (RULE_SIGRETURN | RULE_TRAMPOLINE))
        find_cfi(survey, fd, ++address, &cfi);

    if (go_table_find(survey->go, fd, address, &go)) {
        g_autofree char *name = go.name;

        *rule = go.rule;
        rule->flags |= flags;
        return cache_function(survey, go.start, name, "");
    }
    uint64_t start = cfi.start;
    function = find_plt_stub(survey, fd, address);
    if (!function)
        function = find_by_symbol(survey, fd, address, &start);

    *rule = cfi.rule;
    if (rule->kind == RULE_FULL)
        *full = cfi.full;
    if (rule->kind == RULE_NONE && survey->image.is_native) {
        /* The cold part of a function is jumped to, with a frame already there. */
        bool is_entry = !function || !strstr(function->system_name, ".cold");
        Code code = {read_code, &(FileCode){&survey->image, fd}, is_entry ? start : 0, MAX_DEDUCED_INSTRUCTIONS, true};

        *rule = deduce_rule(&code, address + is_return, is_return);
    }
    rule->flags |= flags;
    return function ? function : function_new_unnamed(survey->module, start ? start : address);
}

Site survey_site(Survey *survey, const Access *access, uint64_t offset, Arrival arrival, FullRule *full) {
    g_autoptr(Function) function = NULL;
    uint64_t address = offset;
    Site site = {0};

    if (image_offset_to_address(&survey->image, offset, &address) && access->fd >= 0) {
        if (!survey->is_loaded)
            load(survey, access);
        function = examine(survey, access->fd, address, arrival, &site.rule, full);
    } else {
        function = function_new_unnamed(survey->module, address);
    }
    site.rule.flags |= function->is_named ? 0 : RULE_UNNAMED;
    site.frame = frame_new(survey->module, offset, &(Line){function, 0}, 1);
    return site;
}
