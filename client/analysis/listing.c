#include "listing.h"

#include <stdio.h>

#include "inspector.h"
#include "message.h"
#include "sorted.h"
#include "table.h"
#include "tier.h"

enum {
    MAX_PIECES = 6, /* that are disassembled */
    MAX_WHOLE_INSTRUCTIONS = 300,
    CONTEXT_INSTRUCTIONS = 6,
};

static const Pprof__Mapping *mapping_of(const Annotation *annotation, const json_t *piece) {
    return annotation->profile->message->mappings[sheet_number(piece, "mapping") - 1];
}

static json_t *find_piece(json_t *pieces, const Profile *profile, const Pprof__Location *location, int64_t pid) {
    const char *id = profile_text(profile, profile->message->mappings[location->mapping - 1]->build_id);
    const char *module = profile_module(profile, location);
    json_int_t compile_id = g_str_has_prefix(id, COMPILE_ID) ? strtol(id + strlen(COMPILE_ID), NULL, 10) : 0;
    g_autofree char *key = g_strdup_printf("%lu %ld", location->mapping, compile_id ? pid : 0);
    json_t *piece = sheet_member(pieces, key);
    const Pprof__Function *outer = profile->message->functions[location->lines[location->n_lines - 1]->function - 1];

    if (!json_object_size(piece))
        json_object_update_new(piece, json_pack("{ss ss ss sI sI sI s{}}", "module", module, "tier",
                                                TIERS[tier_of_module(module)].name, "within",
                                                profile_text(profile, outer->name), "compile_id", compile_id, "pid",
                                                (json_int_t)pid, "mapping", (json_int_t)location->mapping, "places"));
    return piece;
}

static json_t *find_place(json_t *piece, const Profile *profile, const Pprof__Location *location) {
    json_int_t offset = (json_int_t)profile_offset(profile, location);

    /* In a JVM, a place is the end of the instruction that took the time, or made the call. */
    offset -= offset && sheet_number(piece, "compile_id");
    g_autofree char *key = g_strdup_printf("%lld", offset);
    json_t *place = sheet_member(json_object_get(piece, "places"), key);
    json_object_set_new(place, "offset", json_integer(offset));
    return place;
}

/* Those for which a location counts in one process. */
typedef struct {
    json_t *piece;
    json_t *place;
} Rows;

static json_t *count_pieces(const Annotation *annotation) {
    const Profile *profile = annotation->profile;
    json_t *pieces = json_object();
    Table known = TABLE_OF(Rows);

    for (guint i = 0; i < annotation->hits->len; i++) {
        const Hit *hit = &g_array_index(annotation->hits, Hit, i);
        if (!hit->location->mapping)
            continue;
        int64_t pid = profile_label_number(profile, profile->message->samples[hit->sample_index], "pid");
        Rows *rows = table_add(&known, hit->location->id << 32 | (uint32_t)pid);

        if (!rows->piece) {
            rows->piece = find_piece(pieces, profile, hit->location, pid);
            rows->place = find_place(rows->piece, profile, hit->location);
        }
        annotation_count(annotation, rows->place, hit->sample_index, !hit->depth);
        annotation_count(annotation, rows->piece, hit->sample_index, !hit->depth);
    }
    table_clear(&known, NULL);
    return pieces;
}

static json_t *fetch_native(const Annotation *annotation, const json_t *piece, const json_t *places) {
    g_autofree char *subject = g_strconcat("the code of ", sheet_string(piece, "module"), NULL);
    g_autoptr(json_t) pids = json_pack("[I]", sheet_number(piece, "pid"));
    json_t *question = inspector_about_file(annotation->profile, mapping_of(annotation, piece), pids);

    json_object_set_new(question, "with_instructions", json_true());
    for (size_t i = 0; i < json_array_size(places); i++)
        json_array_append(json_object_get(question, "offsets"), json_object_get(json_array_get(places, i), "offset"));
    return inspector_ask(question, subject);
}

static void add_java_lines(json_t *instructions, const Wire__Code *code) {
    Wire__CodeRange **range = code->ranges;

    for (size_t i = 0; i < json_array_size(instructions); i++) {
        json_t *instruction = json_array_get(instructions, i), *lines = json_array();
        while (range < code->ranges + code->n_ranges && (*range)->end <= sheet_number(instruction, "offset"))
            range++;
        for (size_t n = 0; range < code->ranges + code->n_ranges && n < (*range)->n_frames; n++)
            json_array_append_new(lines, json_pack("[o o i]", sheet_text((*range)->frames[n]->name),
                                                   sheet_text((*range)->frames[n]->file), (*range)->frames[n]->line));
        json_object_set_new(instruction, "lines", lines);
    }
}

static json_t *fetch_java(Link *link, const json_t *piece) {
    g_autoptr(Wire__Response) response = NULL;
    Wire__JvmQuery query = WIRE__JVM_QUERY__INIT;

    query.pid = sheet_number(piece, "pid");
    query.compile_id = sheet_number(piece, "compile_id");
    if (link_ask(link, REQUEST(JVM, jvm, &query), WIRE__RESPONSE__BODY_JVM, &response) < 0)
        return NULL;
    const Wire__Code *code = response->jvm->code;
    if (!code || !g_str_equal(code->method, sheet_string(piece, "within"))) {
        message_print("the JVM no longer has compilation %u of %s, or it is larger than the limit of 4 MB",
                      query.compile_id, sheet_string(piece, "within"));
        return NULL;
    }
    g_autofree char *base64 = g_base64_encode(code->bytes.data, code->bytes.len);
    json_t *answer = inspector_ask(json_pack("{ss}", "code", base64), "a JVM's code");
    add_java_lines(json_object_get(answer, "instructions"), code);
    return answer;
}

static void weigh_instructions(const Annotation *annotation, json_t *instructions, const json_t *places) {
    for (size_t i = 0; i < json_array_size(instructions); i++) {
        json_t *instruction = json_array_get(instructions, i);
        json_int_t start = sheet_number(instruction, "offset"), self = 0, total = 0;
        size_t n =
            SORTED_COUNT(json_array_size(places), at, sheet_number(json_array_get(places, at), "offset") < start);
        for (const json_t *place; (place = json_array_get(places, n)) &&
                                  sheet_number(place, "offset") - start < sheet_number(instruction, "size");
             n++) {
            self += sheet_number(place, "self");
            total += sheet_number(place, "total");
        }
        if (total)
            json_object_update_new(instruction,
                                   json_pack("{sI sI si}", "self", self, "total", total, "counted_for", 0));
        annotation_finish(annotation, instruction);
    }
}

static int compare_offsets(const void *a, const void *b) {
    return SORTED_COMPARE(sheet_number(*(json_t *const *)a, "offset"), sheet_number(*(json_t *const *)b, "offset"));
}

static int compare_totals(const void *a, const void *b) {
    return SORTED_COMPARE(sheet_number(*(json_t *const *)b, "total"), sheet_number(*(json_t *const *)a, "total"));
}

json_t *listing_make(const Annotation *annotation, Link *link) {
    g_autoptr(json_t) by_key = count_pieces(annotation);
    json_t *pieces = sheet_sort_members(by_key, compare_totals);

    for (size_t i = 0; i < json_array_size(pieces); i++) {
        json_t *piece = json_array_get(pieces, i);
        g_autoptr(json_t) places = sheet_sort_members(json_object_get(piece, "places"), compare_offsets);
        g_autoptr(json_t) answer = i >= MAX_PIECES                         ? NULL
                                   : *sheet_string(piece, "module") == '/' ? fetch_native(annotation, piece, places)
                                   : sheet_number(piece, "compile_id") && link->fd >= 0 ? fetch_java(link, piece)
                                                                                        : NULL;
        json_t *instructions = json_object_get(answer, "instructions");
        weigh_instructions(annotation, instructions, places);
        json_object_set_new(piece, "instructions", instructions ? json_incref(instructions) : json_array());
        json_object_del(piece, "places");
        json_object_del(piece, "mapping");
        annotation_finish(annotation, piece);
    }
    return pieces;
}

static char *format_lines(const json_t *lines) {
    GString *text = g_string_new(NULL);
    const char *name, *file;
    int number;

    for (size_t i = 0; i < json_array_size(lines); i++) {
        if (json_unpack(json_array_get(lines, i), "[ssi]", &name, &file, &number) < 0)
            continue;
        g_string_append_printf(text, "%s%s", i ? " < " : "", name);
        if (number)
            g_string_append_printf(text, " (%s:%d)", basename(file), number);
    }
    return g_string_free(text, FALSE);
}

static bool is_shown(const json_t *instructions, size_t index) {
    for (size_t i = index - MIN(index, CONTEXT_INSTRUCTIONS); i <= index + CONTEXT_INSTRUCTIONS; i++)
        if (sheet_number(json_array_get(instructions, i), "total"))
            return true;
    return json_array_size(instructions) <= MAX_WHOLE_INSTRUCTIONS;
}

static void print_instructions(const json_t *instructions) {
    const json_t *lines_before = NULL;

    for (size_t i = 0; i < json_array_size(instructions); i++) {
        const json_t *instruction = json_array_get(instructions, i), *lines = json_object_get(instruction, "lines");
        if (!is_shown(instructions, i)) {
            if (!i || is_shown(instructions, i - 1))
                printf("%24s\n", "...");
            lines_before = NULL;
            continue;
        }
        g_autofree char *place = json_equal(lines, lines_before) ? NULL : format_lines(lines);
        g_autofree char *shares = sheet_format_shares(instruction);
        if (place && *place)
            sheet_print_line("%26s# %s", "", place);
        sheet_print_line("%s %8llx    %s", shares, sheet_number(instruction, "offset"),
                         sheet_string(instruction, "text"));
        lines_before = lines;
    }
}

void listing_print(const json_t *pieces) {
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        const json_t *piece = json_array_get(pieces, i), *instructions = json_object_get(piece, "instructions");
        g_autofree char *where = sheet_number(piece, "compile_id")
                                     ? g_strdup_printf("%s, compilation %lld, of %s", sheet_string(piece, "tier"),
                                                       sheet_number(piece, "compile_id"), sheet_string(piece, "within"))
                                     : g_strdup(sheet_string(piece, "module"));
        putchar('\n');
        sheet_print_line("%.1f%% in %s%s", sheet_real(piece, "total_percent"), where,
                         json_array_size(instructions) ? "" : ", which is not listed");
        if (json_array_size(instructions))
            puts("  SELF%  TOTAL%   OFFSET");
        print_instructions(instructions);
    }
    if (json_array_size(pieces) > MAX_PIECES)
        printf("\nOnly the %d heaviest pieces of code are listed.\n", MAX_PIECES);
}
