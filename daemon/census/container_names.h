/* What container runtimes keep on disk. Each is NULL if there is no trace. */
#pragma once

/* `user` is the number of the user who may have started it without root, or NULL. */
char *container_names_find(const char *id, const char *user);

/* The container that runc itself has put in a cgroup or one above it. Its path need say nothing. */
char *container_names_find_runc(const char *unified_path, const char *legacy_path);
