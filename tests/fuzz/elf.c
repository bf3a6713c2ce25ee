/* ELF files: their outline, symbols, call frame information and instructions. */
#include "fuzz.h"
#include "log.h"
#include "survey.h"
#include "symbol_scan.h"

enum {
    N_PLACES = 48
};

static int open_no_root(void *context) {
    return -ENOENT;
}

static void check_definition(void *context, const Definition *definition) {
    g_assert_cmpuint(strlen(definition->name), <=, *(size_t *)context);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    scoped_fd fd = fuzz_make_file(bytes, size);
    Counters counters = {0};
    FullRule full;
    Image image;

    log_set_level(LOG_ERR);
    Survey *survey = survey_new(fd, "/file", &counters);
    if (!survey)
        return 0;
    image_read(fd, &image);
    symbol_scan_dynamic(&image, fd, check_definition, &size);
    for (SectionId id = SECTION_PLT; id <= SECTION_TEXT; id += SECTION_TEXT - SECTION_PLT)
        for (uint64_t i = 0; i < N_PLACES; i++) {
            uint64_t offset = image.sections[id].offset + image.sections[id].size / N_PLACES * i;
            frame_unref(survey_site(survey, &(Access){fd, open_no_root}, offset, i % N_ARRIVALS, &full).frame);
        }
    survey_free(survey);
    return 0;
}
