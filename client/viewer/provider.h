/* Where the page's profiles come from: the daemon, or one that is saved. Any thread may call. */
#pragma once

#include "link.h"

typedef struct {
    const char *socket;
    const Profile *saved; /* or NULL */
    const char *title;
} Provider;

int provider_connect(const Provider *provider, Link *link);

/* `detail` may be NULL. A question with a duration makes a recording. */
int provider_fetch(const Provider *provider, const Question *question, Wire__Detail *detail, Profile **ret);
