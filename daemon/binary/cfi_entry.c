#include "cfi_entry.h"

#include <dwarf.h>

uint64_t cfi_entry_size(Cursor bytes) {
    uint64_t length = cursor_u32(&bytes);

    if (length == UINT32_MAX)
        length = cursor_u64(&bytes);
    return length && length < INT32_MAX ? bytes.position + length : 0;
}

bool cfi_entry_open(Cursor bytes, uint64_t address, bool is_debug_frame, CfiEntry *entry) {
    Cursor whole = cursor_split(&bytes, cfi_entry_size(bytes));
    bool is_64 = cursor_u32(&whole) == UINT32_MAX;

    cursor_take(&whole, is_64 ? 8 : 0);
    uint64_t id_address = address + whole.position;
    int64_t id = cursor_signed(&whole, is_64 && is_debug_frame ? 8 : 4);
    *entry = (CfiEntry){
        .address = address + whole.position,
        .cie = is_debug_frame ? (uint64_t)id : id_address - id,
        .next = address + whole.size,
        .is_cie = id == (is_debug_frame ? -1 : 0),
    };
    entry->body = cursor_split(&whole, cursor_left(&whole));
    return !whole.failed;
}

uint64_t cfi_read_pointer(Cursor *cursor, uint8_t encoding, uint64_t address) {
    static const uint8_t SIZES[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? address + cursor->position : 0;
    bool is_signed = encoding & DW_EH_PE_signed;
    uint8_t size = SIZES[encoding & 7];

    if ((encoding & 7) == DW_EH_PE_uleb128)
        return base + cursor_leb128(cursor, is_signed);
    if (!size || (encoding & 0x70) > DW_EH_PE_pcrel)
        cursor_fail(cursor);
    return base + (is_signed ? (uint64_t)cursor_signed(cursor, size) : cursor_unsigned(cursor, size));
}

static void parse_augmentation(Cursor data, const char *letters, Cie *cie) {
    for (; *letters; letters++) {
        if (*letters == 'R')
            cie->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'S')
            cie->is_signal = true;
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'P')
            cfi_read_pointer(&data, cursor_u8(&data) & 0x0f, 0);
    }
}

bool cfi_entry_parse_cie(const CfiEntry *entry, Cie *cie) {
    Cursor body = entry->body;
    uint8_t version = cursor_u8(&body);
    const char *augmentation = cursor_string(&body);

    *cie = (Cie){.has_augmentation = *augmentation == 'z', .is_signal = *augmentation == 'S'};
    cursor_take(&body, version >= 4 ? 2 : 0); /* the sizes of an address and a segment */
    cie->code_alignment = cursor_uleb(&body);
    cie->data_alignment = cursor_sleb(&body);
    cie->return_register = version == 1 ? cursor_u8(&body) : cursor_uleb(&body);
    if (cie->has_augmentation)
        parse_augmentation(cursor_split(&body, cursor_uleb(&body)), augmentation + 1, cie);
    cie->program = cursor_split(&body, cursor_left(&body));
    return entry->is_cie && !body.failed && (cie->has_augmentation || cie->is_signal || !*augmentation);
}

bool cfi_entry_parse_fde(const CfiEntry *entry, const Cie *cie, Fde *fde) {
    Cursor body = entry->body;

    fde->start = cfi_read_pointer(&body, cie->pointer_encoding, entry->address);
    fde->size = cfi_read_pointer(&body, cie->pointer_encoding & 0x0f, 0);
    if (cie->has_augmentation)
        cursor_take(&body, cursor_uleb(&body));
    fde->program = cursor_split(&body, cursor_left(&body));
    return !entry->is_cie && !body.failed;
}
