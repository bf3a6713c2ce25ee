/* What the path of a cgroup says, by the habits of systemd and of the container runtimes. Each is NULL if it says
 * nothing. */
#pragma once

/* The outermost, as the journal has it. */
char *cgroup_layout_unit(const char *path);

/* 64 hexadecimal digits or, under systemd-nspawn, the machine's name. */
char *cgroup_layout_container(const char *path);

/* The UID of a Kubernetes pod. */
char *cgroup_layout_pod(const char *path);

/* The user whose slice it is in. */
char *cgroup_layout_user(const char *path);
