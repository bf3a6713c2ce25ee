/* Text that somebody else chose. */
#pragma once

#include <stddef.h>

/* A copy that is valid UTF-8 and cannot move a cursor, end a line or reorder what is around it. */
char *text_harmless(const char *text);

/* A copy in lower case, with plain characters and no space around it. */
char *text_plain(const char *text);

/* A file, with a NUL after it, as UTF-8 with plain spaces, however an editor saved it. */
char *text_decode(const char *bytes, size_t size);
