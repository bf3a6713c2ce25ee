/* A process's threads, grouped by stack, and its deadlocks. */
#pragma once

#include "link.h"
#include "sheet.h"

/* The report has "groups" and "deadlocks". */
int thread_dump_fetch(Link *link, uint32_t pid, json_t **ret);
void thread_dump_print(const json_t *report, bool with_kernel);

/* As in `a (12) waits for Lock, held by b (13)`, for the caller to free. */
char *thread_dump_format_wait(const json_t *thread);
