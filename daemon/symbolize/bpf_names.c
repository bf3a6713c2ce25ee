#include "bpf_names.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "clock.h"
#include "descriptor.h"
#include "ranges.h"
#include "table.h"

enum {
    MAX_FUNCTIONS = 256, /* of a program: the kernel's own limit */
};

typedef struct {
    Range range;
    uint32_t program;
    uint32_t index;
    uint64_t loaded_ns;
    uint64_t seen_ns; /* when its program was last known to be loaded */
    Frame *frame;     /* made at its first sample */
} BpfFunction;

struct BpfNames {
    Module *module;
    GArray *functions; /* as ranges */
    uint64_t signature;
};

static void clear_function(void *function) {
    frame_unref(((BpfFunction *)function)->frame);
}

static void forget_frame(void *function) {
    ((BpfFunction *)function)->frame = NULL;
}

static GArray *new_functions(void) {
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(BpfFunction));

    g_array_set_clear_func(functions, clear_function);
    return functions;
}

BpfNames *bpf_names_new(Module *module) {
    return g_memdup2(&(BpfNames){module_ref(module), new_functions()}, sizeof(BpfNames));
}

void bpf_names_free(BpfNames *names) {
    if (!names)
        return;
    g_array_unref(names->functions);
    module_unref(names->module);
    g_free(names);
}

uint64_t bpf_names_take_signature(void) {
    uint64_t signature = 0;

    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;)
        signature = table_mix(signature, id);
    return signature;
}

static int read_program(uint32_t id, struct bpf_prog_info *info) {
    scoped_fd fd = bpf_prog_get_fd_by_id(id);

    return fd < 0 ? fd : bpf_obj_get_info_by_fd(fd, info, &(uint32_t){sizeof *info});
}

static int add_program(BpfNames *names, uint32_t id, GArray *known) {
    uint64_t starts[MAX_FUNCTIONS] = {0};
    uint32_t sizes[MAX_FUNCTIONS] = {0};
    struct bpf_prog_info info = {.nr_jited_ksyms = MAX_FUNCTIONS,
                                 .nr_jited_func_lens = MAX_FUNCTIONS,
                                 .jited_ksyms = (uintptr_t)starts,
                                 .jited_func_lens = (uintptr_t)sizes};

    int r = read_program(id, &info);
    /* The kernel clears the pointers if it keeps addresses secret. */
    for (uint32_t i = 0; r >= 0 && info.jited_ksyms && i < MIN(info.nr_jited_ksyms, MAX_FUNCTIONS) && sizes[i]; i++) {
        BpfFunction function = {{starts[i], starts[i] + sizes[i]}, id, i, info.load_time};
        BpfFunction *before = ranges_find(known, starts[i]);

        if (before && before->program == id)
            function.frame = g_steal_pointer(&before->frame);
        ranges_add(names->functions, &function, forget_frame);
    }
    return r;
}

void bpf_names_update(BpfNames *names, uint64_t signature) {
    if (signature == names->signature)
        return;
    g_autoptr(GArray) known = names->functions;

    names->functions = new_functions();
    names->signature = signature;
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;)
        if (add_program(names, id, known) == -EMFILE)
            names->signature = 0;
}

static char *read_function_name(uint32_t btf_id, uint32_t type_id) {
    struct btf *btf = btf__load_from_kernel_by_id(btf_id);
    const struct btf_type *type = btf ? btf__type_by_id(btf, type_id) : NULL;
    char *name = type ? g_strdup(btf__name_by_offset(btf, type->name_off)) : NULL;

    btf__free(btf);
    return name;
}

static Frame *make_frame(const BpfNames *names, const BpfFunction *function) {
    uint64_t tags[MAX_FUNCTIONS] = {0};
    struct bpf_func_info types[MAX_FUNCTIONS] = {0};
    struct bpf_prog_info info = {.nr_prog_tags = MAX_FUNCTIONS,
                                 .prog_tags = (uintptr_t)tags,
                                 .nr_func_info = MAX_FUNCTIONS,
                                 .func_info_rec_size = sizeof *types,
                                 .func_info = (uintptr_t)types};

    if (read_program(function->program, &info) < 0)
        return NULL;
    memcpy(&tags[0], info.tag, sizeof info.tag); /* the first function goes by the tag of the whole */
    bool has_type = function->index < info.nr_func_info;
    g_autofree char *own = has_type ? read_function_name(info.btf_id, types[function->index].type_id)
                                    : g_strndup(info.name, sizeof info.name);
    if (!own)
        return NULL;
    g_autofree char *name = g_strdup_printf("bpf_prog_%016" G_GINT64_MODIFIER "x%s%s",
                                            GUINT64_FROM_BE(tags[function->index]), *own ? "_" : "", own);
    return frame_new_plain(names->module, name, true);
}

static bool was_loaded(BpfFunction *function, uint64_t time_ns) {
    uint32_t id;

    if (time_ns > function->seen_ns) {
        uint64_t now_ns = clock_now_ns();

        if (bpf_prog_get_next_id(function->program - 1, &id) < 0 || id != function->program)
            return false;
        function->seen_ns = now_ns;
    }
    return time_ns >= function->loaded_ns;
}

Frame *bpf_names_find(BpfNames *names, uint64_t address, uint64_t time_ns) {
    BpfFunction *function = ranges_find(names->functions, address);

    if (!function || !was_loaded(function, time_ns))
        return NULL;
    if (!function->frame)
        function->frame = make_frame(names, function);
    return function->frame;
}
