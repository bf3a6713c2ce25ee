#include "dwarf_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

#include "demangle_name.h"
#include "sorted.h"

enum {
    MAX_NESTING = 256
};

typedef struct {
    uint64_t address;
    size_t index;
    GArray
        *scopes; /* of Dwarf_Die: its function, then those inlined into that. NULL unless it is in the present unit. */
} Place;

typedef struct {
    Place *places; /* in order */
    size_t n_places;
    json_t *answers;
} Search;

static int compare_places(const void *a, const void *b) {
    return SORTED_COMPARE(((const Place *)a)->address, ((const Place *)b)->address);
}

/* Returns whether the entry has any. The linker leaves code that it has dropped at the address 0. */
static bool visit_places(Search *search, Dwarf_Die *entry, void (*visit)(Search *, Place *, Dwarf_Die *)) {
    Dwarf_Addr base, start, end;
    bool has_any = false;

    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
        size_t first = SORTED_COUNT(search->n_places, i, search->places[i].address < start);
        for (size_t i = first; start && i < search->n_places && search->places[i].address < end; i++, has_any = true)
            visit(search, &search->places[i], entry);
    }
    return has_any;
}

static void begin_place(Search *search, Place *place, Dwarf_Die *unit) {
    place->scopes = place->scopes ? place->scopes : g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
}

static void add_scope(Search *search, Place *place, Dwarf_Die *entry) {
    if (place->scopes && dwarf_tag(entry) == DW_TAG_subprogram)
        g_array_set_size(place->scopes, 0);
    if (place->scopes)
        g_array_append_vals(place->scopes, entry, 1);
}

/* A function can be defined within another, and have code elsewhere, so nothing can be skipped. */
static void walk(Search *search, Dwarf_Die *parent, int depth) { // NOLINT(misc-no-recursion)
    Dwarf_Die entry;

    for (int r = depth < MAX_NESTING ? dwarf_child(parent, &entry) : 1; r == 0; r = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        bool is_inlined = tag == DW_TAG_inlined_subroutine;
        if (((is_inlined || tag == DW_TAG_subprogram) && visit_places(search, &entry, add_scope)) || !is_inlined)
            walk(search, &entry, depth + 1);
    }
}

static const char *text_of(Dwarf_Die *entry, unsigned name) {
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &(Dwarf_Attribute){0}));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name) {
    Dwarf_Word number = 0;

    dwarf_formudata(dwarf_attr(entry, name, &(Dwarf_Attribute){0}), &number);
    return number;
}

static json_t *describe(Dwarf_Die *unit, Dwarf_Die *scope, const char *file, Dwarf_Word line) {
    const char *symbol = text_of(scope, DW_AT_linkage_name), *plain = text_of(scope, DW_AT_name);
    const char *directory = text_of(unit, DW_AT_comp_dir);
    g_autofree char *name = demangle_name(symbol ? symbol : plain ? plain : "[unknown]");
    g_autofree char *path = g_build_filename(file && *file != '/' && directory ? directory : "", file, NULL);
    g_autofree char *valid_name = g_utf8_make_valid(name, -1), *valid_path = g_utf8_make_valid(path, -1);

    return json_pack("[s s i]", valid_name, valid_path, (int)(line & INT32_MAX));
}

static void end_place(Search *search, Place *place, Dwarf_Die *unit) {
    g_autoptr(GArray) scopes = g_steal_pointer(&place->scopes);
    json_t *lines = json_array_get(search->answers, place->index);
    Dwarf_Line *row = scopes ? dwarf_getsrc_die(unit, place->address) : NULL;
    const char *file = row ? dwarf_linesrc(row, NULL, NULL) : NULL;
    Dwarf_Files *files;
    int line = 0;

    if (!row || json_array_size(lines) || dwarf_lineno(row, &line) < 0 || dwarf_getsrcfiles(unit, &files, NULL) < 0)
        return;
    /* Assembly has lines and no functions. */
    if (!scopes->len)
        g_array_append_vals(scopes, unit, 1);
    for (guint i = scopes->len; i--;) {
        Dwarf_Die *scope = &g_array_index(scopes, Dwarf_Die, i);
        json_array_append_new(lines, describe(unit, scope, file, line));
        file = dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL);
        line = (int)number_of(scope, DW_AT_call_line);
    }
}

json_t *dwarf_lines_find(int fd, const uint64_t *addresses, size_t n_addresses) {
    g_autofree Place *places = g_new(Place, n_addresses + 1);
    Search search = {places, n_addresses, json_array()};
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    Dwarf_Die unit, split_unit;
    uint8_t type;

    for (size_t i = 0; i < n_addresses; i++) {
        places[i] = (Place){addresses[i], i};
        json_array_append_new(search.answers, json_array());
    }
    qsort(places, n_addresses, sizeof *places, compare_places);
    for (Dwarf_CU *next = NULL; dwarf && dwarf_get_units(dwarf, next, &next, NULL, &type, &unit, &split_unit) == 0;) {
        if (!visit_places(&search, &unit, begin_place))
            continue;
        walk(&search, type == DW_UT_skeleton && split_unit.addr ? &split_unit : &unit, 0);
        visit_places(&search, &unit, end_place);
    }
    dwarf_end(dwarf);
    return search.answers;
}
