/*
 * Java methods, by the address of the JVM's structure.
 *
 * Unloading a class frees its methods, and others then get their addresses. So once the JVM's count of unloaded
 * classes has changed, each method is read again before it is used. A sample from before the change may be of a method
 * that has gone: it is named only from a class loader that is known to have been there both before and after, at an
 * address where none has been seen to go.
 */
#pragma once

#include "jvm.h"
#include "table.h"

typedef struct {
    Function *function;
    uint64_t code; /* the address of its bytecodes */
    uint32_t code_bytes;
    uint32_t epoch; /* in which it was last known to live */
    uint32_t first_epoch;
    uint64_t read_ns;
    uint64_t loader;
    GArray *frames; /* interpreted ones */
    uint32_t n_lines;
    struct {
        uint16_t bci;
        uint16_t number;
    } lines[];
} Method;

typedef struct Methods Methods;

Methods *methods_new(Jvm *jvm);
void methods_free(Methods *methods);

/* Gets ready for a sample. */
void methods_begin(Methods *methods, uint64_t time_ns);

/* Call it after reading a method's address from the JVM. A batch can be held up, and that may have come only since. */
void methods_catch_up(Methods *methods);

/* No class has been unloaded since. */
uint64_t methods_settled_ns(const Methods *methods);

/* The time of the last sample with a method that unloading left unknown. */
uint64_t methods_missed_ns(const Methods *methods);

/* NULL if it is unknown. It lives until the next sample begins. */
Method *methods_find(Methods *methods, uint64_t address);

/* A class, by the address of its Klass, as a frame of LABEL_MODULE. It lives as long as a method does. */
Frame *methods_name_class(Methods *methods, uint64_t address);

/* 0 if it is unknown. */
uint32_t method_line(const Method *method, int32_t bci);

/* The method's frame in the interpreter. It lives as long as the method. */
Frame *method_frame(Method *method, int32_t bci, Module *module);
