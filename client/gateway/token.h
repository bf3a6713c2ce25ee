/* The secret that the gateway asks of its clients. */
#pragma once

#include <stdbool.h>

/* Makes the file, for its owner alone, if there is none. */
int token_load(const char *path, char **ret);

/* In a time that does not tell how much of it was right. */
bool token_matches(const char *token, const char *offered);
