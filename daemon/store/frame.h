/*
 * Named places in code. They are immutable and counted by reference, so that whoever named one (a binary, a runtime)
 * caches it, the store keeps it for as long as its samples, and nothing has to collect it.
 */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* What code comes from: a file, or a pseudo-file such as "[kernel]". */
typedef struct {
    char *path;
    char *build_id; /* in hexadecimal, or empty */
    bool has_offsets;
    uint64_t stamp; /* of a file: changes with its size and its time of modification */
} Module;

Module *module_new(const char *path, const char *build_id, bool has_offsets);
Module *module_ref(Module *module); /* accepts NULL */
void module_unref(Module *module);
size_t module_size_bytes(const Module *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Module, module_unref)

typedef struct {
    atomic_uint n_refs;
    atomic_uint charged_to; /* the store's: the last segment that counted this function's memory */
    bool is_named;          /* false if the name only says where the code is */
    const char *system_name;
    const char *file;
    char name[];
} Function;

enum {
    MAX_NAME_BYTES = 4096
};

/* `system_name` and `file` may be NULL. */
Function *function_new(const char *name, const char *system_name, const char *file, bool is_named);

/* As in `libfoo.so+0x1230`. */
Function *function_new_unnamed(const Module *module, uint64_t start);

Function *function_ref(Function *function);
void function_unref(Function *function);
size_t function_size_bytes(const Function *function);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Function, function_unref)

typedef struct {
    Function *_Atomic function;
    uint32_t number; /* 0 if unknown */
} Line;

/* A leaf in this module is no code, but a label that is interned with its stack. Its function's file is the key. */
#define LABEL_MODULE "[label]"

typedef struct {
    atomic_uint n_refs;
    uint32_t n_lines;
    Module *module;
    uint64_t offset; /* in the module's file */
    Line lines[];    /* an inlined function comes before the one that it is inlined into */
} Frame;

Frame *frame_new(Module *module, uint64_t offset, const Line *lines, uint32_t n_lines);

/* A frame that is only a name. */
Frame *frame_new_plain(Module *module, const char *name, bool is_named);

/* The one frame that changes: it is "[unknown JIT code]" until it gets its function, which any thread may then see. */
Frame *frame_new_promised(Module *module);
bool frame_is_promised(const Frame *frame);
void frame_keep_promise(Frame *frame, Function *function);

/* `module` is one of LABEL_MODULE. With an empty text, the label is the number. */
Frame *frame_new_label(Module *module, const char *key, const char *text, uint32_t number);

static inline bool frame_is_label(const Frame *frame) {
    return !frame->module->has_offsets && strcmp(frame->module->path, LABEL_MODULE) == 0;
}

Frame *frame_ref(Frame *frame);
void frame_unref(Frame *frame);

/* For tables whose values are, or start with, a pointer to a frame or a function. */
void frame_clear_slot(void *slot);
void function_clear_slot(void *slot);
