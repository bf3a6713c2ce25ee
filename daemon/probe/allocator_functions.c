#include "allocator_functions.h"

#include "symbol_scan.h"

static const struct {
    const char *name;
    enum probe_role role;
} FUNCTIONS[] = {
    {"malloc", ROLE_MALLOC},
    {"free", ROLE_FREE},
    {"_Znwm", ROLE_NEW},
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
};

static void note_function(void *addresses, const Definition *definition) {
    for (size_t i = 0; definition->is_function && i < G_N_ELEMENTS(FUNCTIONS); i++)
        if (*definition->name == *FUNCTIONS[i].name && g_str_equal(definition->name, FUNCTIONS[i].name))
            ((uint64_t *)addresses)[i] = definition->address;
}

GArray *allocator_functions_find(const Image *image, const Access *access, const char *path, bool is_program) {
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(AllocatorFunction));
    uint64_t addresses[G_N_ELEMENTS(FUNCTIONS)] = {0};

    symbol_scan_dynamic(image, access->fd, note_function, addresses);
    if (is_program)
        symbol_scan_full(image, access, path, note_function, addresses);
    for (size_t i = 0; addresses[0] && i < G_N_ELEMENTS(FUNCTIONS); i++) {
        size_t first = 0;

        while (addresses[first] != addresses[i])
            first++;
        if (addresses[i] && first == i)
            g_array_append_vals(functions, &(AllocatorFunction){addresses[i], FUNCTIONS[i].role}, 1);
    }
    return functions;
}
