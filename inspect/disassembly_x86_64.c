#include <capstone.h>
#include <glib.h>

#include "disassembly.h"
#include "instruction_x86_64.h"

void disassembly_append(Cursor code, uint64_t offset, json_t *instructions) {
    csh handle;

    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return;
    cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    cs_insn *decoded = cs_malloc(handle);
    while (cursor_left(&code)) {
        const uint8_t *next = code.data + code.position;
        Instruction shape;
        uint64_t address = offset + code.position;
        bool is_known = cs_disasm_iter(handle, &next, &(size_t){cursor_left(&code)}, &(uint64_t){address}, decoded);
        /* Capstone lacks some of AVX-512. With the right length, those that follow are still right. */
        size_t size = is_known                                                            ? decoded->size
                      : instruction_decode(cursor_make(next, cursor_left(&code)), &shape) ? shape.length
                                                                                          : 1;
        g_autofree char *text =
            g_strdup_printf("%-7s %s", is_known ? decoded->mnemonic : "(unknown)", is_known ? decoded->op_str : "");
        json_array_append_new(instructions, json_pack("{sI si ss}", "offset", (json_int_t)address, "size", (int)size,
                                                      "text", g_strchomp(text)));
        cursor_take(&code, size);
    }
    cs_free(decoded, 1);
    cs_close(&handle);
}
