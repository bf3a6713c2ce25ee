/*
 * profd-inspect: source lines and instructions for profctl, which starts one for each file. Debug information can be
 * huge or made to hurt, so it is read here, with no privileges and within limits.
 *
 * It reads one JSON object and writes one. The question has either `code`, in base64, or a file's `path`, `id`, `pids`
 * and `offsets`. With `with_instructions`, the answer has those of the functions at the offsets, each with its
 * `offset`, `size`, `text` and `lines`. Without, it has `lines` for each offset. Lines are [function, file, number],
 * innermost first. An answer with `fault` has nothing else.
 */
#include <grp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "code_file.h"
#include "disassembly.h"
#include "dwarf_lines.h"

enum {
    NOBODY = 65534,
    MAX_SECONDS = 60,
};

#define MAX_MEMORY_BYTES (4ULL << 30)

/* There only under AddressSanitizer, which gcc and clang announce in different ways. */
void __asan_init(void) __attribute__((weak));

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

static bool give_up_privileges(void) {
    /* The sanitizer's shadow memory alone is larger. */
    if (!__asan_init)
        setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_MEMORY_BYTES, MAX_MEMORY_BYTES});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           (geteuid() || (setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
                          setresuid(NOBODY, NOBODY, NOBODY) == 0));
}

static json_t *find_lines(const CodeFile *file, const json_t *offsets) {
    g_autofree uint64_t *addresses = g_new0(uint64_t, json_array_size(offsets));

    for (size_t i = 0; i < json_array_size(offsets); i++)
        image_offset_to_address(&file->image, json_integer_value(json_array_get(offsets, i)), &addresses[i]);
    return dwarf_lines_find(file->debug_fd, addresses, json_array_size(offsets));
}

static json_t *find_instructions(const CodeFile *file, const json_t *offsets) {
    g_autoptr(GArray) functions = code_file_find_functions(file, offsets);
    g_autoptr(json_t) starts = json_array();

    if (!functions)
        return json_pack("{ss}", "fault", "the function is larger than the limit of 1 MB");
    json_t *instructions = json_array();
    for (guint i = 0; i < functions->len; i++) {
        Range range = g_array_index(functions, Range, i);
        g_autofree uint8_t *code = g_malloc(range.end - range.start);
        uint64_t offset = 0;
        image_address_to_offset(&file->image, range.start, &offset);
        disassembly_append(
            cursor_make(code, image_read_at(&file->image, file->fd, range.start, code, range.end - range.start)),
            offset, instructions);
    }
    for (size_t i = 0; i < json_array_size(instructions); i++)
        json_array_append(starts, json_object_get(json_array_get(instructions, i), "offset"));
    g_autoptr(json_t) lines = find_lines(file, starts);
    for (size_t i = 0; i < json_array_size(instructions); i++)
        json_object_set(json_array_get(instructions, i), "lines", json_array_get(lines, i));
    return json_pack("{so}", "instructions", instructions);
}

static json_t *disassemble(const char *base64) {
    json_t *instructions = json_array();
    size_t size;
    g_autofree uint8_t *code = g_base64_decode(base64, &size);

    disassembly_append(cursor_make(code, size), 0, instructions);
    return json_pack("{so}", "instructions", instructions);
}

static json_t *answer(const json_t *question) {
    const char *code = json_string_value(json_object_get(question, "code"));
    const json_t *offsets = json_object_get(question, "offsets");
    g_auto(CodeFile) file = CODE_FILE_NONE;
    const char *fault = code ? NULL : code_file_open(&file, question);

    if (fault || !give_up_privileges())
        return json_pack("{ss}", "fault", fault ? fault : "its reader cannot give up root's privileges");
    if (code || json_is_true(json_object_get(question, "with_instructions")))
        return code ? disassemble(code) : find_instructions(&file, offsets);
    return json_pack("{so}", "lines", find_lines(&file, offsets));
}

int main(void) {
    alarm(MAX_SECONDS);
    g_autoptr(json_t) question = json_loadf(stdin, 0, NULL);
    g_autoptr(json_t) reply = answer(question);

    bool is_written = json_dumpf(reply, stdout, JSON_COMPACT) == 0 && fflush(stdout) == 0;
    /* A process that has changed its user cannot be checked for leaks. */
    _exit(is_written ? EXIT_SUCCESS : EXIT_FAILURE);
}
