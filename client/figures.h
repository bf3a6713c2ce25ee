/* Lists of named figures, as the daemon reports them of itself or of a process. */
#pragma once

#include "framing.h"
#include "sheet.h"

/* Adds them to a JSON object, by key. */
void figures_add_json(json_t *object, Wire__Figure *const *figures, size_t n_figures);

/* Prints those that are losses, or those that are not, under a title. */
void figures_print(const char *title, Wire__Figure *const *figures, size_t n_figures, bool are_losses);
