#include "allocator_functions.h"

#include "exit_points.h"
#include "symbol_scan.h"

/* The busiest first. */
static const struct {
    const char *name;
    enum probe_role role;
} FUNCTIONS[] = {
    {"malloc", ROLE_MALLOC},
    {"free", ROLE_FREE},
    {"_Znwm", ROLE_NEW},
    {"_ZdlPvm", ROLE_FREE},
    {"_ZdlPv", ROLE_FREE},
    {"realloc", ROLE_REALLOC},
    {"calloc", ROLE_CALLOC},
    {"_Znam", ROLE_NEW},
    {"posix_memalign", ROLE_POSIX_MEMALIGN},
    {"aligned_alloc", ROLE_MEMALIGN},
    {"memalign", ROLE_MEMALIGN},
    {"valloc", ROLE_MALLOC},
    {"reallocarray", ROLE_REALLOCARRAY},
    {"_ZnwmRKSt9nothrow_t", ROLE_NEW},
    {"_ZnamRKSt9nothrow_t", ROLE_NEW},
    {"_ZnwmSt11align_val_t", ROLE_NEW},
    {"_ZnamSt11align_val_t", ROLE_NEW},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", ROLE_NEW},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", ROLE_NEW},
    {"_ZdaPv", ROLE_FREE},
    {"_ZdaPvm", ROLE_FREE},
    {"sdallocx", ROLE_FREE},
    {"free_sized", ROLE_FREE},
    {"free_aligned_sized", ROLE_FREE},
    {"_ZdlPvRKSt9nothrow_t", ROLE_FREE},
    {"_ZdaPvRKSt9nothrow_t", ROLE_FREE},
    {"_ZdlPvSt11align_val_t", ROLE_FREE},
    {"_ZdaPvSt11align_val_t", ROLE_FREE},
    {"_ZdlPvmSt11align_val_t", ROLE_FREE},
    {"_ZdaPvmSt11align_val_t", ROLE_FREE},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", ROLE_FREE},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", ROLE_FREE},
};

static void note_function(void *addresses, const Definition *definition) {
    for (size_t i = 0; definition->is_function && i < G_N_ELEMENTS(FUNCTIONS); i++)
        if (*definition->name == *FUNCTIONS[i].name && g_str_equal(definition->name, FUNCTIONS[i].name))
            ((uint64_t *)addresses)[i] = definition->address;
}

/* The first function that is at an address, or the number of functions. */
static size_t index_of(const uint64_t *addresses, uint64_t address) {
    size_t i = 0;

    while (i < G_N_ELEMENTS(FUNCTIONS) && (!address || addresses[i] != address))
        i++;
    return i;
}

static void add(GArray *probes, uint64_t address, enum probe_role role) {
    g_array_append_vals(probes, &(AllocatorProbe){address, role}, 1);
}

/* Most forms of operator delete only jump to another, or to `free`, whose probe then does for both. */
static bool hands_over(const AllocatorFile *file, const uint64_t *addresses, size_t i) {
    size_t next = index_of(addresses, exit_points_forwarded(file->image, file->access.fd, addresses[i]));

    return next < G_N_ELEMENTS(FUNCTIONS) && FUNCTIONS[next].role == ROLE_FREE;
}

static GArray *plan_live(const AllocatorFile *file, const uint64_t *addresses) {
    GArray *probes = g_array_new(FALSE, FALSE, sizeof(AllocatorProbe));
    g_autoptr(GArray) visited = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) returns = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    ExitSearch search = {file->image, file->access.fd, NULL, visited, returns};

    /* These have return probes, which also do for an operator new that jumps to them. */
    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS); i++)
        if (FUNCTIONS[i].role != ROLE_NEW)
            g_array_append_val(visited, addresses[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS); i++) {
        enum probe_role role = FUNCTIONS[i].role;
        guint n_before = returns->len;

        if (index_of(addresses, addresses[i]) != i || (role == ROLE_FREE && hands_over(file, addresses, i)))
            continue;
        add(probes, addresses[i], role);
        /* A return probe breaks an exception that passes through it, so operator new never gets one. */
        if (role == ROLE_NEW) {
            search.cfi = search.cfi ? search.cfi : cfi_load_eh_frame(file->image, file->access.fd);
            exit_points_find(&search, addresses[i]);
        } else if (role != ROLE_FREE) {
            add(probes, addresses[i], ROLE_RETURN);
        }
        for (guint j = n_before; j < returns->len; j++)
            add(probes, g_array_index(returns, uint64_t, j), ROLE_EXIT);
    }
    cfi_free(search.cfi);
    return probes;
}

GArray *allocator_functions_plan(const AllocatorFile *file, bool is_live) {
    uint64_t addresses[G_N_ELEMENTS(FUNCTIONS)] = {0};

    symbol_scan_dynamic(file->image, file->access.fd, note_function, addresses);
    if (file->is_program)
        symbol_scan_full(file->image, &file->access, file->path, note_function, addresses);
    if (addresses[0] && is_live)
        return plan_live(file, addresses);
    GArray *probes = g_array_new(FALSE, FALSE, sizeof(AllocatorProbe));
    for (size_t i = 0; addresses[0] && i < G_N_ELEMENTS(FUNCTIONS); i++)
        if (FUNCTIONS[i].role != ROLE_FREE && index_of(addresses, addresses[i]) == i)
            add(probes, addresses[i], FUNCTIONS[i].role);
    return probes;
}
