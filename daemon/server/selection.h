/* From what a request names to what the stores take. */
#pragma once

#include "exchange.h"

/* Each returns NULL, or a reason to refuse the request for the caller to free. The results borrow from the arguments.
 */
char *selection_read(Exchange *exchange, const Wire__Selection *selection, const char *kind_name, Selector *selector,
                     const Kind **kind);

/* Stores all samples so far, too. */
char *selection_read_query(Exchange *exchange, const Wire__Query *request, Query *query, const Kind **kind);

/* Why the processes or the thread that are selected can have no samples. */
char *selection_check_alive(const Exchange *exchange, const Selector *selector);

/* Warns of a process whose samples are held up, if it is not 0 and is selected. */
void selection_warn_of_stall(Exchange *exchange, const Selector *selector, pid_t stuck);
