/* The JVM's list of its threads. A thread is the address of its JavaThread, which a later one may get. */
#pragma once

#include "jvm.h"

typedef struct JavaThreads JavaThreads;

JavaThreads *java_threads_new(Jvm *jvm);
void java_threads_free(JavaThreads *threads);

/* By the number that the JVM's own process has for it. 0 if it is none of Java's. */
uint64_t java_threads_find(JavaThreads *threads, uint32_t inner_tid);

/* The reverse. */
uint32_t java_threads_number(const JavaThreads *threads, uint64_t thread);

/* The first thread that passes a test, or 0. The one that passed last time is tried first. */
uint64_t java_threads_search(JavaThreads *threads, bool (*test)(void *context, uint64_t thread), void *context);
