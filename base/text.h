/* Text that somebody else chose. */
#pragma once

/* A copy that is valid UTF-8 and cannot move a cursor, end a line or reorder what is around it. */
char *text_harmless(const char *text);
