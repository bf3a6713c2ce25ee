/*
 * The outline of an ELF file: its segments, the sections that matter here, and its build id. The contents stay in
 * the file, and are read as they are needed. Files are never mapped: one that is cut short would fault.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    SECTION_EH_FRAME_HDR,
    SECTION_EH_FRAME,
    SECTION_DEBUG_FRAME,
    SECTION_SYMTAB,
    SECTION_STRTAB,
    SECTION_DYNSYM,
    SECTION_DYNSTR,
    SECTION_PLT,
    SECTION_PLT_SEC,
    SECTION_PLT_GOT,
    SECTION_RELA_PLT,
    SECTION_RELA_DYN,
    SECTION_DEBUGLINK,
    SECTION_DEBUGDATA,
    SECTION_GOPCLNTAB,
    SECTION_GO_MODULE,
    SECTION_TEXT,
    N_SECTIONS,
} SectionId;

typedef struct {
    uint64_t address;
    uint64_t offset;
    uint64_t size; /* 0 if it is absent */
    uint32_t index;
    bool is_compressed;
} Extent;

enum {
    MAX_SEGMENTS = 16,
    MAX_SECTION_BYTES = 256 << 20, /* of one that is read whole */
};

typedef struct {
    bool is_native; /* for this processor, in 64 bits */
    uint32_t n_segments;
    Extent segments[MAX_SEGMENTS];
    bool has_further_segments;
    Extent sections[N_SECTIONS];
    char build_id[2 * 32 + 1];
} Image;

/* -ENOEXEC if it is no ELF file, -EBADMSG if it is a damaged one, of which `image` then has what could be read. */
int image_read(int fd, Image *image);

/* Both are false if no segment holds the place. */
bool image_offset_to_address(const Image *image, uint64_t offset, uint64_t *ret_address);
bool image_address_to_offset(const Image *image, uint64_t address, uint64_t *ret_offset);

/* Reads up to `size` bytes at an address, and returns how many its segment had. */
size_t image_read_at(const Image *image, int fd, uint64_t address, void *buffer, size_t size);

/* A whole section, decompressed, or NULL. */
GBytes *image_load_section(const Image *image, int fd, SectionId id);
