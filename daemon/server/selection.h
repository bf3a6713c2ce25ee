/* From what a request names to what the stores take. Each `char *` is NULL, or a reason to refuse for the caller to
 * free. */
#pragma once

#include "exchange.h"

/* The results borrow from the arguments. Only what the peer may see is ever selected. */
char *selection_read(Exchange *exchange, const Wire__Selection *selection, const char *kind_name, Selector *selector,
                     const Kind **kind);

/* Turns the start of a container's id into the whole of it. `past` is NULL for a recording. */
char *selection_find_container(Exchange *exchange, Selector *selector, const Kind *kind, const Query *past);

/* Why the processes or the thread that are selected can have no samples. Of another user's, it says that there are
 * none. */
char *selection_check_process(const Exchange *exchange, pid_t pid);
char *selection_check_alive(const Exchange *exchange, const Selector *selector);

/* The same for the unit. */
char *selection_check_unit(const Exchange *exchange, const Selector *selector);

/* Why the peer may not probe a process or read its memory. */
char *selection_check_owned(const Exchange *exchange, pid_t pid);

/* Warns of a process whose samples are held up, if it is not 0 and is selected. */
void selection_warn_of_stall(Exchange *exchange, const Selector *selector, pid_t stuck);
