/* A short run touches most of its memory once, so that page faults would be a fifth of its time. */
#pragma once

/* Asks for huge pages at the start of the heap, and keeps what is freed. It is not for a process that runs on. */
void huge_heap_begin(void);
