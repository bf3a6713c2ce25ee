/* Source files. A profile has the path at which one was compiled or, in Java, only its name. */
#pragma once

/* Its lines, or NULL. `directories` may be NULL, and are searched before the working directory. */
char **source_text_load(const char *path, const char *function, char *const *directories);
