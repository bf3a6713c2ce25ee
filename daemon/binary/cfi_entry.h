/* The entries of .eh_frame and .debug_frame: a common one (CIE), and a function's own (FDE). */
#pragma once

#include "cursor.h"

typedef struct {
    Cursor body;      /* after the length and the id */
    uint64_t address; /* of the body; in .debug_frame, its offset */
    uint64_t cie;     /* likewise, where its CIE starts */
    uint64_t next;    /* where the next entry starts */
    bool is_cie;
} CfiEntry;

typedef struct {
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    uint8_t pointer_encoding;
    bool has_augmentation;
    bool is_signal;
    Cursor program;
} Cie;

typedef struct {
    uint64_t start;
    uint64_t size;
    Cursor program;
} Fde;

/* The size of the entry that starts with these bytes; 0 for the terminator. */
uint64_t cfi_entry_size(Cursor bytes);

/* `bytes` starts at the entry, which is at `address`. All are false for what they cannot read. */
bool cfi_entry_open(Cursor bytes, uint64_t address, bool is_debug_frame, CfiEntry *entry);
bool cfi_entry_parse_cie(const CfiEntry *entry, Cie *cie);
bool cfi_entry_parse_fde(const CfiEntry *entry, const Cie *cie, Fde *fde);

/* A pointer in one of DWARF's DW_EH_PE encodings. The cursor's bytes are at `address`. */
uint64_t cfi_read_pointer(Cursor *cursor, uint8_t encoding, uint64_t address);
