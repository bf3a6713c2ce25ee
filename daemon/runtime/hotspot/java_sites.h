/* What is at each place in a JVM's generated code: a cache from address to frame and to what a walk needs there. */
#pragma once

#include "code_cache.h"
#include "interpreter.h"
#include "methods.h"

typedef struct {
    Blob *blob;
    Frame *frame; /* NULL in the interpreter */
    Rule rule;    /* deduced from the instructions, if they say anything */
    uint8_t phase;
    bool is_plausible; /* as a return address */
    bool is_recorded;  /* by the compiler, as a call */
    bool is_continuation;
    bool was_other;      /* the same place has been met in an earlier blob */
    bool is_provisional; /* a method was unknown, and may be known next time */
} JavaSite;

typedef struct JavaSites JavaSites;

JavaSites *java_sites_new(Jvm *jvm, CodeCache *cache, Methods *methods);
void java_sites_free(JavaSites *sites);

/* Gets ready for a sample. */
void java_sites_begin(JavaSites *sites);

/* False if the JVM no longer has the code that the sample met there. Frames live until the next sample begins. */
bool java_sites_find(JavaSites *sites, uint64_t pc, bool is_return, JavaSite *site);

/* The time of the last sample that met code or a method that had gone. */
uint64_t java_sites_missed_ns(const JavaSites *sites);
void java_sites_note_miss(JavaSites *sites);

/* The frame of a method in the interpreter, at the first of two bytecodes that is its own. */
Frame *java_sites_interpreted(JavaSites *sites, uint64_t method, uint64_t live_bytecode, uint64_t saved_bytecode);

typedef enum {
    MARK_UNKNOWN_CODE,
    MARK_INTERPRETER,
    MARK_GAP,
    N_MARKS,
} JavaMark;

Frame *java_sites_mark(const JavaSites *sites, JavaMark mark);
