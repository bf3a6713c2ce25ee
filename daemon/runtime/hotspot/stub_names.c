#include "stub_names.h"

enum {
    MAX_VARIABLES_BYTES = 8 << 20,
    MAX_STUBS = 2048,
    MIN_STUBS = 8, /* a shorter list is a coincidence */
    MAX_STUB_BYTES = 1 << 20,
    MAX_LIBRARY_BYTES = 64 << 20,
    LOWEST_HEAP_ADDRESS = 1 << 20,
    CHUNK_WORDS = 4096,
};

typedef struct {
    Range range;
    uint64_t name;
} Stub;

struct StubNames {
    Jvm *jvm;
    CodeCache *cache;
    bool has_searched;
    uint64_t variable; /* holds the head of the list */
    uint64_t head;
    GArray *stubs;
    char name[MAX_BLOB_NAME_BYTES];
};

StubNames *stub_names_new(Jvm *jvm, CodeCache *cache) {
    return g_memdup2(&(StubNames){jvm, cache, .stubs = g_array_new(FALSE, FALSE, sizeof(Stub))}, sizeof(StubNames));
}

void stub_names_free(StubNames *names) {
    if (names)
        g_array_unref(names->stubs);
    g_free(names);
}

static bool is_in_library(const Jvm *jvm, uint64_t address) {
    return jvm->layout.variables.end - address < MAX_LIBRARY_BYTES;
}

/* An entry is the next one, its group's name, its own, in JDK 8 a number, and its range. */
static bool read_entry(StubNames *names, uint64_t *entry, Stub *stub) {
    uint64_t words[6];
    const uint64_t *range = words + (names->jvm->version == 8 ? 4 : 3);

    if (vm_read(&names->jvm->memory, *entry, words, sizeof words).failed || !is_in_library(names->jvm, words[1]) ||
        !code_cache_contains(names->cache, range[0]))
        return false;
    /* One that is being generated has no end yet. */
    *stub = (Stub){{range[0], range[1] - range[0] < MAX_STUB_BYTES ? range[1] : range[0]}, words[2]};
    *entry = words[0];
    return true;
}

static unsigned count_entries(StubNames *names, uint64_t entry) {
    unsigned count = 0;

    for (Stub stub; count < MAX_STUBS && read_entry(names, &entry, &stub);)
        count++;
    return count;
}

static bool may_be_on_c_heap(StubNames *names, uint64_t word) {
    return word % 16 == 0 && word >= LOWEST_HEAP_ADDRESS && word < 1ULL << 47 && !is_in_library(names->jvm, word) &&
           !code_cache_contains(names->cache, word);
}

static void search(StubNames *names) {
    Range variables = names->jvm->layout.variables;
    g_autofree uint64_t *words = g_new(uint64_t, CHUNK_WORDS);

    names->has_searched = true;
    /* From the end, since variables are in the order of their files' names. */
    uint64_t end = variables.end / sizeof *words * sizeof *words;
    for (; end > variables.start && variables.end - end < MAX_VARIABLES_BYTES; end -= CHUNK_WORDS * sizeof *words) {
        uint64_t start = end - CHUNK_WORDS * sizeof *words;

        for (size_t i = vm_read(&names->jvm->memory, start, words, end - start).size / sizeof *words; i-- > 0;) {
            if (may_be_on_c_heap(names, words[i]) && count_entries(names, words[i]) >= MIN_STUBS) {
                names->variable = start + i * sizeof *words;
                return;
            }
        }
    }
}

static void read_list(StubNames *names) {
    uint64_t entry = vm_load_word(&names->jvm->memory, names->variable);
    Stub stub;

    if (!entry || entry == names->head)
        return;
    names->head = entry;
    g_array_set_size(names->stubs, 0);
    while (names->stubs->len < MAX_STUBS && read_entry(names, &entry, &stub))
        g_array_append_val(names->stubs, stub);
}

const char *stub_names_find(StubNames *names, const Blob *blob, uint64_t address) {
    if (!g_str_has_prefix(blob->name, "StubRoutines") && !g_str_has_prefix(blob->name, "MethodHandles"))
        return g_str_equal(blob->name, "vtable chunks") ? "vtable or itable stub" : blob->name;
    if (!names->has_searched)
        search(names);
    read_list(names);
    for (guint i = 0; i < names->stubs->len; i++) {
        const Stub *stub = &g_array_index(names->stubs, Stub, i);

        if (address >= stub->range.start && address < stub->range.end &&
            *vm_read_string(&names->jvm->memory, stub->name, names->name, sizeof names->name))
            return names->name;
    }
    return blob->name;
}
