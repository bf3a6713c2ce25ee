/*
 * Objects in the Java heap. A collector can move one at any moment, so what is read is checked, and an address is never
 * kept. 0 stands for null, and for whatever cannot be read.
 */
#pragma once

#include "jvm.h"

typedef struct JavaHeap JavaHeap;

JavaHeap *java_heap_new(Jvm *jvm);
void java_heap_free(JavaHeap *heap);

/* The object that a member of one of the JVM's own structures refers to, directly or through a handle. */
uint64_t java_heap_root(JavaHeap *heap, uint64_t structure, Field field);

/* The fields of the JDK's classes that are read. */
typedef enum {
    FIELD_NAME,
    FIELD_JAVA_THREAD,
    FIELD_PARK_BLOCKER,
    FIELD_STATUS,
    FIELD_STATUS_HOLDER,
    FIELD_OWNER,
    FIELD_VALUE,
    FIELD_CODER,
    N_JAVA_FIELDS,
} JavaField;

uint64_t java_heap_reference(JavaHeap *heap, uint64_t object, JavaField field);
uint64_t java_heap_number(JavaHeap *heap, uint64_t object, JavaField field, uint8_t size_bytes);

/* As in Java source, or NULL. It lives until the next call. */
const char *java_heap_class_name(JavaHeap *heap, uint64_t object);

/* A String as UTF-8, or NULL. */
char *java_heap_text(JavaHeap *heap, uint64_t string);
