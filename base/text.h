/* Text that somebody else chose. */
#pragma once

/* A copy that is valid UTF-8 and cannot move a cursor, end a line or reorder what is around it. */
char *text_harmless(const char *text);

/* A copy in lower case, with plain characters and no space around it. */
char *text_plain(const char *text);
