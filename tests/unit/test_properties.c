/* What must hold of any profile. Each is drawn at random, and its weights are noted apart from the code under test. */
#include <sys/mman.h>

#include "descriptor.h"
#include "export.h"
#include "filter.h"
#include "folded.h"
#include "ledger.h"
#include "pprof_file.h"
#include "ranking.h"
#include "sieve.h"
#include "store.h"
#include "tier.h"
#include "tree.h"

enum {
    N_ROUNDS = 12,
    N_PIDS = 3,
    WEIGHT = 1, /* the index of its values */
    END_NS = 1000,
};

typedef struct {
    Counters counters;
    Store *store;
    int64_t n_samples;
    int64_t weight;
    int64_t by_time[END_NS];
    int64_t by_pid[N_PIDS + 1];
    int64_t with_f0;      /* anywhere in the stack */
    int64_t with_only_f0; /* and nothing else */
} Drawing;

static void drawing_free(Drawing *drawing) {
    store_free(drawing->store);
    g_free(drawing);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Drawing, drawing_free)

static int draw(int limit) {
    return g_test_rand_int_range(0, limit);
}

/* Some have the characters that reports put between frames. */
static Function *draw_function(int n_functions) {
    static const char *const TAILS[] = {"", "", ";x", " < y", " 7", "\n", "ö"};
    int number = draw(n_functions);
    g_autofree char *name = g_strdup_printf("f%d%s", number, TAILS[number % G_N_ELEMENTS(TAILS)]);

    return function_new(name, NULL, draw(2) ? "a.c" : NULL, true);
}

static Frame *draw_frame(int n_functions) {
    bool is_native = draw(2);
    g_autoptr(Module) module = module_new(is_native ? "/lib/a.so" : TIERS[draw(N_JAVA_TIERS)].module, "", is_native);
    g_autoptr(Function) inner = draw_function(n_functions), outer = draw_function(n_functions);

    return frame_new(module, draw(1 << 30), (Line[]){{inner, draw(3)}, {outer, draw(3)}}, 1 + !draw(4));
}

static void draw_sample(Drawing *drawing, const GPtrArray *frames, Stack *stack) {
    g_autoptr(Labels) labels = labels_new(
        (const char *[]){LABEL_UNIT, draw(2) ? "a.service" : NULL, LABEL_CONTAINER, draw(2) ? "shop" : NULL}, 2);
    g_autoptr(Origin) origin =
        origin_new(&(struct record){.pid = 1 + draw(N_PIDS), .tid = 1 + draw(3), .comm = "name"}, labels, NULL);
    Sample sample = {draw(END_NS), 1 + ((uint64_t)draw(1000) << draw(20)), 1};
    bool has_f0 = false, has_other = false;

    stack_reset(stack);
    for (int depth = 1 + draw(8); depth; depth--) {
        Frame *frame = frames->pdata[draw((int)frames->len)];

        stack_push(stack, frame);
        for (uint32_t i = 0; i < frame->n_lines; i++)
            *(g_str_equal(frame->lines[i].function->name, "f0") ? &has_f0 : &has_other) = true;
    }
    store_add(drawing->store, sample, origin, stack);
    drawing->n_samples++;
    drawing->weight += (int64_t)sample.weight;
    drawing->by_time[sample.time_ns] += (int64_t)sample.weight;
    drawing->by_pid[origin->pid] += (int64_t)sample.weight;
    drawing->with_f0 += has_f0 ? (int64_t)sample.weight : 0;
    drawing->with_only_f0 += has_other ? 0 : (int64_t)sample.weight;
}

static Drawing *drawing_new(int n_samples, int n_frames) {
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)frame_unref);
    g_autoptr(Stack) stack = stack_new();
    Drawing *drawing = g_new0(Drawing, 1);

    drawing->store = store_new(STORE_EXACT, &drawing->counters);
    for (int i = 0; i < n_frames; i++)
        g_ptr_array_add(frames, draw_frame(1 + n_frames / 2));
    for (int i = 0; i < n_samples; i++)
        draw_sample(drawing, frames, stack);
    return drawing;
}

static Drawing *drawing_new_small(void) {
    return drawing_new(1 + draw(300), 1 + draw(30));
}

typedef struct {
    Builder *builder;
    const Wire__Detail *detail;
} Export;

static int add_span(void *context, const Span *span) {
    export_span(span, ((Export *)context)->detail, ((Export *)context)->builder);
    return 0;
}

static Profile *export_window(Drawing *drawing, int64_t since_ns, int64_t until_ns, const Wire__Detail *detail) {
    g_autoptr(Builder) builder = builder_new(&KINDS[KIND_CPU], 1);

    store_visit(drawing->store, &(Query){.since_ns = since_ns, .until_ns = until_ns},
                (Visitor){add_span, &(Export){builder, detail}}, &(uint64_t){0});
    return builder_profile(builder, 1, 1);
}

static Profile *export_all(Drawing *drawing) {
    return export_window(drawing, 0, END_NS, NULL);
}

/* Adds each line's weight, times `sign`, to that of its stack. Returns their sum. */
static int64_t add_folded(GHashTable *weights, const Profile *profile, int sign) {
    g_autoptr(GBytes) folded = folded_encode(profile, WEIGHT);
    g_autofree char *text = g_strndup(g_bytes_get_data(folded, NULL), g_bytes_get_size(folded));
    int64_t sum = 0;

    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        char *space = strrchr(line, ' ');
        int64_t weight = strtoll(space + 1, NULL, 10);

        *space = '\0';
        sum += weight;
        intptr_t balance = (intptr_t)g_hash_table_lookup(weights, line) + sign * weight;
        if (balance)
            g_hash_table_insert(weights, g_strdup(line), (void *)balance);
        else
            g_hash_table_remove(weights, line);
    }
    return sum;
}

static GHashTable *new_weights(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* Stack by stack. */
static void assert_parts(const Profile *whole, const Profile *first, int64_t first_weight, const Profile *second) {
    g_autoptr(GHashTable) weights = new_weights();

    add_folded(weights, whole, 1);
    g_assert_cmpint(add_folded(weights, first, -1), ==, first_weight);
    add_folded(weights, second, -1);
    g_assert_cmpuint(g_hash_table_size(weights), ==, 0);
}

static void test_file_reads_back(void) {
    for (int round = 0; round < N_ROUNDS; round++) {
        g_autoptr(Drawing) drawing = drawing_new_small();
        g_autoptr(Profile) profile = export_all(drawing), copy = NULL;
        g_autoptr(GBytes) file = pprof_file_encode(profile, WEIGHT);
        scoped_fd fd = memfd_create("profile", MFD_CLOEXEC);
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

        g_assert_cmpint(write(fd, g_bytes_get_data(file, NULL), g_bytes_get_size(file)), >, 0);
        g_assert_cmpint(pprof_file_read(path, &copy), ==, 0);
        g_assert_cmpint(profile_sum(copy, 0), ==, drawing->n_samples);
        g_assert_cmpint(profile_sum(copy, WEIGHT), ==, drawing->weight);
        g_autoptr(GBytes) before = profile_encode(profile), after = profile_encode(copy);
        g_assert_true(g_bytes_equal(before, after));
    }
}

static void check_rows(const Drawing *drawing, const Grouping *grouping, const json_t *rows) {
    int64_t sum = 0;

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        sum += sheet_number(row, "self");
        if (g_str_equal(grouping->name, "process"))
            g_assert_cmpint(sheet_number(row, "self"), ==, drawing->by_pid[sheet_number(row, "pid")]);
        if (g_str_equal(grouping->name, "function") && g_str_equal(sheet_string(row, "name"), "f0"))
            g_assert_cmpint(sheet_number(row, "total"), ==, drawing->with_f0);
    }
    g_assert_cmpint(sum, ==, drawing->weight);
}

/* The daemon leaves out what a grouping can do without, and that must change no row. */
static void test_groupings(void) {
    for (int round = 0; round < N_ROUNDS; round++) {
        g_autoptr(Drawing) drawing = drawing_new_small();
        g_autoptr(Profile) full = export_all(drawing);

        for (const Grouping *grouping = GROUPINGS; grouping->name; grouping++) {
            Wire__Detail detail = grouping_detail(grouping);
            g_autoptr(Profile) reduced = export_window(drawing, 0, END_NS, &detail);
            g_autoptr(json_t) first = ranking_report(&(Ranking){grouping}, full, WEIGHT);
            g_autoptr(json_t) second = ranking_report(&(Ranking){grouping}, reduced, WEIGHT);

            check_rows(drawing, grouping, json_object_get(first, "rows"));
            check_rows(drawing, grouping, json_object_get(second, "rows"));
            g_assert_cmpint(sheet_number(first, "row_count"), ==, sheet_number(second, "row_count"));
        }
    }
}

static void test_trees(void) {
    for (int round = 0; round < N_ROUNDS; round++) {
        g_autoptr(Drawing) drawing = drawing_new_small();
        g_autoptr(Profile) profile = export_all(drawing);
        g_autoptr(GRegex) start = round % 3 == 2 ? g_regex_new("^f0$", 0, 0, NULL) : NULL;
        g_autoptr(Tree) tree = tree_new((TreeShape){round % 3 == 1, start});
        int64_t expected = start ? drawing->with_f0 : drawing->weight, selves = 0, tops = 0;

        tree_add(tree, profile, WEIGHT, 0);
        g_autoptr(GPtrArray) nodes = tree_list(tree, 0, false);
        for (guint i = 0; i < nodes->len; i++) {
            const TreeNode *node = nodes->pdata[i];
            int64_t below = 0;

            for (guint j = i + 1; j < nodes->len && ((TreeNode *)nodes->pdata[j])->depth > node->depth; j++)
                below += ((TreeNode *)nodes->pdata[j])->self[0];
            if (round % 3 != 1)
                g_assert_cmpint(node->total[0], ==, node->self[0] + below);
            selves += node->self[0];
            tops += node->depth == 1 ? node->total[0] : 0;
        }
        g_assert_cmpint(tree_weight(tree), ==, expected);
        g_assert_cmpint(selves, ==, expected);
        g_assert_cmpint(tops, ==, expected);
    }
}

static void test_sieves(void) {
    g_autoptr(GRegex) f0 = g_regex_new("^f0$", 0, 0, NULL);

    for (int round = 0; round < N_ROUNDS; round++) {
        g_autoptr(Drawing) drawing = drawing_new_small();
        g_autoptr(Profile) whole = export_all(drawing), focused = export_all(drawing), rest = export_all(drawing),
                           hidden = export_all(drawing);
        g_autoptr(GHashTable) weights = new_weights();

        sieve_apply(&(Sieve){.focus = f0}, focused);
        sieve_apply(&(Sieve){.ignore = f0}, rest);
        sieve_apply(&(Sieve){.hide = f0}, hidden);
        assert_parts(whole, focused, drawing->with_f0, rest);
        /* As in pprof, a stack goes with its last frame. */
        g_assert_cmpint(add_folded(weights, hidden, 1), ==, drawing->weight - drawing->with_only_f0);
        g_assert_cmpint(profile_sum(focused, WEIGHT), ==, drawing->weight);
        g_assert_cmpint(profile_sum(hidden, WEIGHT), ==, drawing->weight);
    }
}

static void test_selections(void) {
    for (int round = 0; round < N_ROUNDS; round++) {
        g_autoptr(Drawing) drawing = drawing_new_small();
        g_autoptr(Profile) whole = export_all(drawing), first = export_all(drawing), others = export_all(drawing);
        Wire__Selection selection = WIRE__SELECTION__INIT;
        uint32_t pids[N_PIDS] = {1, 2, 3};

        selection.pids = pids;
        selection.n_pids = 1;
        g_assert_cmpint(filter_by_selection(first, &selection), ==, 0);
        selection.pids = pids + 1;
        selection.n_pids = N_PIDS - 1;
        g_assert_cmpint(filter_by_selection(others, &selection), ==, 0);
        assert_parts(whole, first, drawing->by_pid[1], others);
    }
}

static void test_adjoining_windows(void) {
    for (int round = 0; round < N_ROUNDS; round++) {
        g_autoptr(Drawing) drawing = drawing_new(1000, 10);
        int since_ns = draw(END_NS / 2), until_ns = END_NS - draw(END_NS / 2);
        int middle_ns = since_ns + draw(until_ns - since_ns);
        g_autoptr(Profile) both = export_window(drawing, since_ns, until_ns, NULL),
                           early = export_window(drawing, since_ns, middle_ns, NULL),
                           late = export_window(drawing, middle_ns, until_ns, NULL);
        int64_t early_weight = 0;

        for (int time_ns = since_ns; time_ns < middle_ns; time_ns++)
            early_weight += drawing->by_time[time_ns];
        assert_parts(both, early, early_weight, late);
    }
}

/* The first addition is too large for a collector, and the ledger then fills up. */
static void test_ledger(const void *is_cumulative) {
    g_autoptr(Ledger) ledger = ledger_new(&KINDS[KIND_CPU], 1, is_cumulative);
    g_autoptr(Profile) before = NULL;
    int64_t n_samples = 0, weight = 0;

    for (int round = 0; round < (is_cumulative ? 4 : 1); round++) {
        g_autoptr(Drawing) drawing = drawing_new(round ? 4000 : 17000, 200);
        g_autoptr(Profile) added = export_all(drawing);
        g_autoptr(GHashTable) changes = new_weights();

        g_assert_true(round || !ledger_would_fit(added));
        ledger_add(ledger, added);
        g_autoptr(Profile) after = ledger_profile(ledger, 1, 1);
        n_samples += drawing->n_samples;
        weight += drawing->weight;
        g_assert_true(ledger_would_fit(after));
        g_assert_cmpint(profile_sum(after, 0), ==, n_samples);
        g_assert_cmpint(add_folded(changes, after, 1), ==, weight);
        if (before)
            add_folded(changes, before, -1);
        g_autoptr(GList) values = g_hash_table_get_values(changes);
        for (const GList *change = values; change; change = change->next)
            g_assert_cmpint((intptr_t)change->data, >, 0);
        profile_free(before);
        before = g_steal_pointer(&after);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/properties/file-reads-back", test_file_reads_back);
    g_test_add_func("/properties/groupings", test_groupings);
    g_test_add_func("/properties/trees", test_trees);
    g_test_add_func("/properties/sieves", test_sieves);
    g_test_add_func("/properties/selections", test_selections);
    g_test_add_func("/properties/adjoining-windows", test_adjoining_windows);
    g_test_add_data_func("/properties/ledger", NULL, test_ledger);
    g_test_add_data_func("/properties/cumulative-ledger", "", test_ledger);
    return g_test_run();
}
