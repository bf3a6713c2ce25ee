/* Source files. A profile has the path at which one was compiled or, in Java, only its name. */
#pragma once

/*
 * Its lines, or else NULL and the reason, which goes on from the file's name. `directories` may be NULL, and are
 * searched before the working directory.
 */
char **source_text_load(const char *path, const char *function, char *const *directories, const char **ret_fault);
