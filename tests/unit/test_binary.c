#include <sys/mman.h>

#include "cursor.h"
#include "deduce.h"
#include "demangle_name.h"
#include "descriptor.h"
#include "log.h"
#include "survey.h"

static size_t read_bytes(void *context, uint64_t address, void *buffer, size_t size) {
    Cursor code = *(const Cursor *)context;

    cursor_seek(&code, address);
    size = MIN(size, cursor_left(&code));
    memcpy(buffer, code.data + code.position, size);
    return size;
}

static void test_deduction(void) {
    static const uint8_t FUNCTION[] = {
        0x53,                   /* 0: push rbx */
        0x48, 0x83, 0xec, 0x20, /* 1: sub rsp, 32 */
        0x48, 0xff, 0xcf,       /* 5: dec rdi */
        0x75, 0xfb,             /* 8: jnz 5 */
        0x48, 0x83, 0xc4, 0x20, /* 10: add rsp, 32 */
        0x5b,                   /* 14: pop rbx */
        0xc3,                   /* 15: ret */
    };
    static const int CASES[][3] = {{0, 8, 0}, {1, 16, -2}, {5, 48, -2}, {8, 48, -2}, {14, 16, -2}, {15, 8, 0}};
    Cursor bytes = cursor_make(FUNCTION, sizeof FUNCTION);
    Code code = {read_bytes, &bytes, 0, 100};

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        Rule rule = deduce_rule(&code, CASES[i][0], false);

        g_assert_cmpint(rule.cfa_register, ==, R_SP);
        g_assert_cmpint(rule.cfa_offset, ==, CASES[i][1]);
        g_assert_cmpint(rule.saved[0], ==, CASES[i][2]);
    }
    bytes.size--;
    g_assert_cmpint(deduce_rule(&code, 5, false).kind, ==, RULE_NONE);
}

static void test_demangling(void) {
    static const char *const CASES[][2] = {
        {"_ZN4shop4Till5countEi", "shop::Till::count"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvCs1234_4shop5count", "shop::count"},
        {"_Zrubbish", "_Zrubbish"},
        {"plain", "plain"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *name = demangle_name(CASES[i][0]);

        g_assert_cmpstr(name, ==, CASES[i][1]);
    }
}

static int open_no_root(void *context) {
    return -ENOENT;
}

static void test_plt_stubs(void) {
    scoped_fd fd = open("/usr/bin/true", O_RDONLY);
    Survey *survey = survey_new(fd, "/usr/bin/true", &(Counters){0});
    unsigned n_found = 0;
    FullRule full;
    Image image;

    g_assert_cmpint(image_read(fd, &image), ==, 0);
    const Extent *stubs = &image.sections[image.sections[SECTION_PLT_SEC].size ? SECTION_PLT_SEC : SECTION_PLT];
    for (uint64_t offset = stubs->offset; offset < stubs->offset + stubs->size; offset++) {
        Site site = survey_site(survey, &(Access){fd, open_no_root}, offset, ARRIVAL_INTERRUPT, &full);

        n_found += g_str_equal(site.frame->lines[0].function->name, "setlocale@plt");
        g_assert_cmpint(site.rule.kind, !=, RULE_NONE);
        frame_unref(site.frame);
    }
    g_assert_cmpuint(n_found, ==, 16);
    survey_free(survey);
}

/* Surveys places all over a file, and returns how many had a rule. */
static unsigned survey_bytes(const char *bytes, size_t size) {
    scoped_fd fd = memfd_create("elf", MFD_CLOEXEC);
    Counters counters = {0};
    unsigned n_rules = 0;
    FullRule full;

    g_assert_cmpint(write(fd, bytes, size), ==, size);
    Survey *survey = survey_new(fd, "/file", &counters);
    for (uint64_t offset = 0; survey && offset < size; offset += 251) {
        Site site = survey_site(survey, &(Access){fd, open_no_root}, offset, offset % N_ARRIVALS, &full);

        g_assert_nonnull(site.frame);
        n_rules += site.rule.kind != RULE_NONE && !(site.rule.flags & RULE_DEDUCED);
        frame_unref(site.frame);
    }
    survey_free(survey);
    return n_rules;
}

static void test_damaged_files(void) {
    g_autofree char *whole = NULL;
    size_t size;

    log_set_level(LOG_ERR);
    g_assert_true(g_file_get_contents("/usr/bin/true", &whole, &size, NULL));
    g_assert_cmpuint(survey_bytes(whole, size), >, 20);
    for (int i = 0; i < 500; i++) {
        g_autofree char *copy = g_memdup2(whole, size);

        for (int n_left = 1 << i % 10; n_left; n_left--)
            copy[g_test_rand_int_range(0, (int)size)] = (char)g_test_rand_int();
        survey_bytes(copy, i % 7 ? size : (size_t)g_test_rand_int_range(0, (int)size));
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/binary/deduction", test_deduction);
    g_test_add_func("/binary/demangling", test_demangling);
    g_test_add_func("/binary/plt-stubs", test_plt_stubs);
    g_test_add_func("/binary/damaged-files", test_damaged_files);
    return g_test_run();
}
